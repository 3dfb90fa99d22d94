// Correct kernels that a careless checker would accuse, and the ways in which launches are written.
// Most fold a whole tensor.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <tensorvet.cuh>

constexpr int kUnrolled = 4;

// Never called, so it may be PTX.
__device__ inline unsigned lane_by_ptx() {
  unsigned lane;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

template <class T>
struct Scratch {
  explicit Scratch(size_t count) {
    cudaMalloc(&data, count * sizeof(T));
    cudaMemset(data, 0, count * sizeof(T));
  }
  ~Scratch() { cudaFree(data); }

  T* data = nullptr;
};

__device__ int64_t first_item() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ int64_t item_step() { return int64_t{gridDim.x} * blockDim.x; }

// The last block to finish adds the others' results, which a fence and a ticket have published. Its
// 48 threads are a warp and a half, and reduce through a ballot's mask.
__global__ void sum_with_ticket(const unsigned* x, int64_t count, unsigned* partials,
                                unsigned* ticket, unsigned* sum) {
  static __shared__ unsigned of_warps[2];
  __shared__ bool is_last;
  unsigned own = 0;
#pragma unroll kUnrolled
  for (int64_t i = first_item(); i < count; i += item_step()) own += x[i];
  const int lane = threadIdx.x % warpSize;
  const unsigned present =
      __ballot_sync((1U << min(blockDim.x - threadIdx.x / 32 * 32, 32U)) - 1, true);
  for (int distance = 16; distance > 0; distance /= 2) {
    const unsigned other = __shfl_down_sync(present, own, distance);
    if (lane + distance < __popc(present)) own += other;
  }
  if (lane == 0) of_warps[threadIdx.x / warpSize] = own;
  __syncthreads();
  if (threadIdx.x == 0) {
    partials[blockIdx.x] = of_warps[0] + of_warps[1];
    __threadfence();
    is_last = atomicInc(ticket, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last || threadIdx.x != 40) return;
  *ticket = 0;
  *sum = 0;
  for (unsigned block = 0; block < gridDim.x; ++block) *sum += partials[block];
}

// A spin lock around plain accesses.
__global__ void product_under_lock(const unsigned* x, int64_t count, int* lock, unsigned* product) {
  unsigned own = 1;
  for (int64_t i = first_item(); i < count; i += item_step()) own *= x[i];
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *product *= own;
  __threadfence();
  atomicExch(lock, 0);
}

// Lanes that took a branch find each other, and one of them speaks for all.
__global__ void aggregated_sum_of_squares(const unsigned* x, int64_t count, unsigned* sum) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    if (x[i] == 0) continue;
    const unsigned active = __activemask();
    unsigned total = 0;
    for (unsigned rest = active; rest != 0; rest &= rest - 1)
      total += __shfl_sync(active, x[i] * x[i], __ffs(rest) - 1);
    if (threadIdx.x % warpSize == __ffs(active) - 1U) atomicAdd(sum, total);
  }
}

// Half warps go their own ways, each through shared memory with its own mask.
__global__ void max_by_half_warps(const int* x, int64_t count, int* highest) {
  __shared__ alignas(16) int lanes[32];
  const unsigned half_mask = threadIdx.x < 16 ? 0x0000ffff : 0xffff0000;
  int own = INT_MIN;
  for (int64_t i = first_item(); i < count; i += item_step()) own = max(own, __ldg(x + i));
  lanes[threadIdx.x] = own;
  for (unsigned distance = 8; distance > 0; distance /= 2) {
    __syncwarp(half_mask);
    if (threadIdx.x % 16 < distance)
      lanes[threadIdx.x] = max(lanes[threadIdx.x], lanes[threadIdx.x + distance]);
  }
  // The plain read may be stale, and only spares an atomic.
  if (threadIdx.x % 16 == 0 && lanes[threadIdx.x] > *highest)
    atomicMax(highest, lanes[threadIdx.x]);
}

// Many threads store the same value, and those with nothing to do leave before the barrier.
__global__ void all_of(const bool* x, int64_t count, bool* result) {
  if (first_item() >= count) return;
  const bool holds = __syncthreads_and(x[first_item()]);
  if (!holds) *result = false;
}

namespace pairs {

template <class Pair, class T>
__global__ void add(const T* a, const T* b, T* sum, int64_t count, const void* unused = nullptr) {
  const int64_t i = 2 * first_item();
  if (i + 1 < count) {
    *reinterpret_cast<Pair*>(sum + i) =
        __hadd2(*reinterpret_cast<const Pair*>(a + i), *reinterpret_cast<const Pair*>(b + i));
  } else if (i < count) {
    sum[i] = a[i] + b[i];
  }
}

}  // namespace pairs

template <class Pair, class T>
void run_add(const tensorvet::Call& call) {
  const int64_t count = call.output().size();
  if (call.input(0).size() != count || call.input(1).size() != count)
    throw tensorvet::Unsupported("it does not broadcast");
  if (count > 0)
    ::pairs::add<Pair><<<count / 64 + 1, dim3{32}, 0, nullptr>>>(
        call.input(0).data<T>(), call.input(1).data<T>(), call.output().data<T>(), count);
}

// Attribute and operands by other routes: strides, constant memory, the runtime's own launch.
__constant__ float slope;

struct Strided {
  const float* data;
  int64_t stride;
};

__global__ void leaky(Strided x, float* y, int64_t y_stride, int64_t count, const int* unused,
                      int spare = 0) {
  asm volatile("" ::: "memory");
  for (int64_t i = first_item(); i < count; i += item_step()) {
    const float value = x.data[i * x.stride];
    y[i * y_stride] = value < 0 ? slope * value : value;
  }
}

void run_leaky_relu(const tensorvet::Call& call) {
  const tensorvet::Tensor x = call.input(0);
  const tensorvet::Tensor y = call.output();
  if (x.rank() != 1) throw tensorvet::Unsupported("it takes a vector");
  const float alpha = call.real("alpha");
  cudaMemcpyToSymbol(slope, &alpha, sizeof alpha);
  const Strided view{x.data<float>(), x.stride(0)};
  const decltype(&leaky) table[] = {leaky};
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  if (x.size() % 3 == 0)
    leaky<<<(x.size() >> 8) + 1, 32, 0, stream>>>({view.data, view.stride}, y.data<float>(),
                                                  y.stride(0), x.size(), NULL, 1);
  else if (x.size() % 3 == 1)
    (*table[0])<<<2, 32>>>(view, y.data<float>(), y.stride(0), x.size(), 0, 0);
  else
    leaky<<<2, 32>>>(view, y.data<float>(), y.stride(0), x.size(), nullptr);
  cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
}

// A local array as a vector, and an edge tile whose spare slots are read but never used.
template <int kTile, class T = float>
__global__ void magnitudes(const T* x, T* y, int64_t count, const T* absent) {
  __shared__ T tile[kTile];
  const int64_t first = int64_t{blockIdx.x} * kTile;
  if (first + threadIdx.x < count) tile[threadIdx.x] = x[first + threadIdx.x];
  __syncthreads();
  if (threadIdx.x % 4 != 0) return;
  T four[4];
  *reinterpret_cast<float2*>(four) = *reinterpret_cast<const float2*>(tile + threadIdx.x);
  for (int k = 0; k < 4; ++k) {
    const half2 both = -half2(four[k], four[k]);
    if (first + threadIdx.x + k < count) y[first + threadIdx.x + k] = __habs(both.y);
  }
}

void run_abs(const tensorvet::Call& call) {
  const int64_t count = call.output().size();
  const half* x = call.input(0).data<half>();
  if (count % 2 == 0) {
    magnitudes<1 << 5><<<count / 32 + 1, 32>>>(x, call.output().data<half>(), count, x);
  } else {
    magnitudes<32, half><<<count / 32 + 1, 32>>>(x, call.output().data<half>(), count, NULL);
  }
}

template <class T>
void bind_fold(const char* op, const char* dtype, T start, void (*launch)(const T*, int64_t, T*)) {
  tensorvet::bind(op, {dtype}, [=](const tensorvet::Call& call) {
    if (call.output().size() != 1)
      throw tensorvet::Unsupported("it folds only whole tensors; \"<<<\" is no launch here");
    cudaMemcpy(call.output().data<T>(), &start, sizeof start, cudaMemcpyHostToDevice);
    launch(call.input(0).data<T>(), call.input(0).size(), call.output().data<T>());
  });
}

TENSORVET_KERNELS {
  bind_fold<unsigned>("ReduceSum", "uint32", 0,
                      [](const unsigned* x, int64_t count, unsigned* out) {
                        const Scratch<unsigned> scratch(4);
                        sum_with_ticket<<<3, 48>>>(x, count, scratch.data, scratch.data + 3, out);
                      });
  bind_fold<unsigned>("ReduceProd", "uint32", 1,
                      [](const unsigned* x, int64_t count, unsigned* out) {
                        const Scratch<int> lock(1);
                        product_under_lock<<<2, 40>>>(x, count, lock.data, out);
                      });
  bind_fold<unsigned>("ReduceSumSquare", "uint32", 0,
                      [](const unsigned* x, int64_t count, unsigned* out) {
                        void* arguments[] = {&x, &count, &out};
                        cudaLaunchKernel(aggregated_sum_of_squares, 2, 64, arguments, 0, nullptr);
                      });
  bind_fold<int>("ReduceMax", "int32", INT_MIN, [](const int* x, int64_t count, int* out) {
    max_by_half_warps<<<2, 32>>>(x, count, out);
  });
  bind_fold<bool>("ReduceMin", "bool", true, [](const bool* x, int64_t count, bool* out) {
    all_of<<<count / 64 + 1, 64>>>(x, count, out);
  });
  tensorvet::bind("Add", {"float16"}, run_add<__half2, __half>).aligned();
  tensorvet::bind("Add", {"bfloat16"}, run_add<__nv_bfloat162, __nv_bfloat16>).aligned();
  tensorvet::bind("Abs", {"float16"}, run_abs);
  tensorvet::bind("LeakyRelu", {"float32"}, run_leaky_relu).strided().in_place();
}
