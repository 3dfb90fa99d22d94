// A softmax over the last axis, with a block for each row.
//
//   tensorvet check softmax.cu

#include <cuda_fp16.h>

#include <tensorvet.cuh>

constexpr int kThreads = 64;

// Every thread of the block calls it, and gets the result.
template <class Combine>
__device__ float block_reduce(float value, Combine combine) {
  extern __shared__ float of_warps[];
  for (int lanes = warpSize / 2; lanes > 0; lanes /= 2) {
    value = combine(value, __shfl_xor_sync(0xffffffff, value, lanes));
  }
  if (threadIdx.x % warpSize == 0) of_warps[threadIdx.x / warpSize] = value;
  __syncthreads();
  value = of_warps[0];
  for (unsigned warp = 1; warp < blockDim.x / warpSize; ++warp)
    value = combine(value, of_warps[warp]);
  __syncthreads();  // The next call writes there again.
  return value;
}

template <class T>
__global__ void softmax_rows(const T* x, T* y, int64_t length) {
  x += blockIdx.x * length;
  y += blockIdx.x * length;
  float highest = -INFINITY;
  for (int64_t i = threadIdx.x; i < length; i += blockDim.x) highest = fmaxf(highest, x[i]);
  highest = block_reduce(highest, [](float a, float b) { return fmaxf(a, b); });

  float sum = 0;
  for (int64_t i = threadIdx.x; i < length; i += blockDim.x) sum += expf(float(x[i]) - highest);
  sum = block_reduce(sum, [](float a, float b) { return a + b; });

  for (int64_t i = threadIdx.x; i < length; i += blockDim.x)
    y[i] = expf(float(x[i]) - highest) / sum;
}

template <class T>
void softmax(const T* x, T* y, int64_t rows, int64_t length) {
  if (rows == 0) return;
  softmax_rows<<<rows, kThreads, kThreads / 32 * sizeof(float)>>>(x, y, length);
}

// All that tensorvet needs begins here.

template <class T>
void run_softmax(const tensorvet::Call& call) {
  const tensorvet::Tensor x = call.input(0);
  const int64_t axis = call.integer("axis");
  if (x.size_after(axis) != 1) throw tensorvet::Unsupported("the axis is not the last");
  softmax(x.data<T>(), call.output().data<T>(), x.size_before(axis), x.extent(axis));
}

TENSORVET_KERNELS {
  tensorvet::bind("Softmax", {"float32"}, run_softmax<float>);
  tensorvet::bind("Softmax", {"float16"}, run_softmax<__half>);
}
