#pragma once

#include <algorithm>
#include <type_traits>

#include "backends/cuda/kernels.cuh"

namespace tensorvet::TENSORVET_CUDA_TARGET {

constexpr int kWarpSize = 32;
constexpr int kMaxBlockSize = 256;

// Integers are computed unsigned, where overflow wraps and is not undefined.
template <class T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::remove_cv<T>>::type;

template <int Operands>
struct Offsets {
  int64_t of[Operands];
};

template <int Operands>
__device__ Offsets<Operands> locate(const Walk<Operands>& walk, int64_t position) {
  Offsets<Operands> offsets{};
  for (int axis = 0; axis < walk.rank; ++axis) {
    const int64_t index = position % walk.extents[axis];
    position /= walk.extents[axis];
    for (int k = 0; k < Operands; ++k) offsets.of[k] += index * walk.strides[axis][k];
  }
  return offsets;
}

__device__ inline int64_t thread_in_grid() {
  return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline int64_t threads_in_grid() { return static_cast<int64_t>(gridDim.x) * blockDim.x; }

// The smallest power of two, from one warp up to the largest block, that gives each item a thread.
inline int block_size_for(int64_t items) {
  int size = kWarpSize;
  while (size < kMaxBlockSize && size < items) size *= 2;
  return size;
}

template <class... Parameters, class... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), int64_t blocks, int max_blocks, int block_size,
                   const Arguments&... arguments) {
  if (blocks == 0) return cudaSuccess;  // A grid of zero is an error.
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(std::min<int64_t>(blocks, max_blocks)));
  config.blockDim = dim3(block_size);
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

// For a kernel with a grid-stride loop over `items`.
template <class... Parameters, class... Arguments>
cudaError_t launch_over(void (*kernel)(Parameters...), int64_t items, int max_blocks,
                        const Arguments&... arguments) {
  const int block_size = block_size_for(items);
  return launch(kernel, (items + block_size - 1) / block_size, max_blocks, block_size,
                arguments...);
}

// Calls `launcher` with a zero of the scalar's type.
template <class Launcher>
cudaError_t with_scalar(Scalar scalar, Launcher launcher) {
  switch (scalar) {
    case Scalar::float32: return launcher(float{});
    case Scalar::float64: return launcher(double{});
    case Scalar::int32: return launcher(int32_t{});
    case Scalar::int64: return launcher(int64_t{});
  }
  return cudaErrorInvalidValue;
}

}  // namespace tensorvet::TENSORVET_CUDA_TARGET
