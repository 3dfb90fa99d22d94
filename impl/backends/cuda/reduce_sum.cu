#include "backends/cuda/kernel_support.cuh"

namespace tensorvet::TENSORVET_CUDA_TARGET {
namespace {

// A shorter row would leave most of a block idle.
constexpr int64_t kFewestTermsForABlock = 16;

template <class T>
__device__ Wrapping<T> sum_every(int64_t step, int64_t first, const T* x, int64_t start,
                                 const Walk<1>& terms) {
  Wrapping<T> sum = 0;
  for (int64_t i = first; i < terms.count; i += step) {
    sum += static_cast<Wrapping<T>>(x[start + locate(terms, i).of[0]]);
  }
  return sum;
}

template <class T>
__global__ void sum_by_thread(const T* x, T* out, Walk<1> rows, Walk<1> terms) {
  for (int64_t row = thread_in_grid(); row < rows.count; row += threads_in_grid()) {
    out[row] = static_cast<T>(sum_every(1, 0, x, locate(rows, row).of[0], terms));
  }
}

// The block size is a power of two.
template <class T>
__global__ void sum_by_block(const T* x, T* out, Walk<1> rows, Walk<1> terms) {
  __shared__ Wrapping<T> partial[kMaxBlockSize];
  const unsigned lane = threadIdx.x;
  for (int64_t row = blockIdx.x; row < rows.count; row += gridDim.x) {
    partial[lane] = sum_every(blockDim.x, lane, x, locate(rows, row).of[0], terms);
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
      if (lane < half) partial[lane] += partial[lane + half];
      __syncthreads();
    }
    // Only this thread writes partial[0] for the next row, so no barrier is needed here.
    if (lane == 0) out[row] = static_cast<T>(partial[0]);
  }
}

}  // namespace

cudaError_t launch_reduce_sum(Scalar scalar, const void* x, void* out, const Walk<1>& rows,
                              const Walk<1>& terms, int max_blocks) {
  return with_scalar(scalar, [&](auto zero) {
    using T = decltype(zero);
    const auto* in = static_cast<const T*>(x);
    auto* sums = static_cast<T*>(out);
    if (terms.count < kFewestTermsForABlock) {
      return launch_over(sum_by_thread<T>, rows.count, max_blocks, in, sums, rows, terms);
    }
    return launch(sum_by_block<T>, rows.count, max_blocks, block_size_for(terms.count), in, sums,
                  rows, terms);
  });
}

}  // namespace tensorvet::TENSORVET_CUDA_TARGET
