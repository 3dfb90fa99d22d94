#pragma once

#include "gpu/kernels/view.cuh"

// Launching, and sharing work among a grid's threads.

// A struct that the kernel reads in place, without a copy in each thread.
#define TENSORVET_ARGUMENT const __grid_constant__

namespace tensorvet::cuda {

constexpr int kWarpSize = 32;
constexpr unsigned kAllLanes = 0xffffffff;
constexpr int kMaxBlockSize = 256;

__host__ __device__ constexpr int64_t divided_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

__device__ inline int64_t thread_in_grid() {
  return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}
__device__ inline int64_t threads_in_grid() { return static_cast<int64_t>(gridDim.x) * blockDim.x; }

template <class Visit>
__device__ void for_each_item(int64_t count, Visit visit) {
  for (int64_t i = thread_in_grid(); i < count; i += threads_in_grid()) visit(i);
}

template <class Visit>
__device__ void for_each_span(int64_t count, Visit visit) {
  for_each_item(divided_up(count, kPackSize),
                [&](int64_t pack) { visit(span_from(pack * kPackSize, count)); });
}

template <class... Parameters, class... Arguments>
cudaError_t launch_blocks(Launch launch, void (*kernel)(Parameters...), int64_t blocks, dim3 block,
                          const Arguments&... arguments) {
  if (blocks == 0) return cudaSuccess;  // A grid of zero is an error.
  cudaLaunchConfig_t config{};
  config.gridDim =
      dim3(static_cast<unsigned>(blocks < launch.max_blocks ? blocks : launch.max_blocks));
  config.blockDim = block;
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

// With a thread for each item, if the device has so many. A block is whole warps.
template <class... Parameters, class... Arguments>
cudaError_t launch_items(Launch launch, void (*kernel)(Parameters...), int64_t items,
                         const Arguments&... arguments) {
  int block_size = kWarpSize;
  while (block_size < kMaxBlockSize && block_size < items) block_size *= 2;
  return launch_blocks(launch, kernel, divided_up(items, block_size), block_size, arguments...);
}

template <class... Parameters, class... Arguments>
cudaError_t launch_spans(Launch launch, void (*kernel)(Parameters...), int64_t count,
                         const Arguments&... arguments) {
  return launch_items(launch, kernel, divided_up(count, kPackSize), arguments...);
}

// These call `launcher` with a zero of the type that is computed in.
template <class Launcher>
cudaError_t with_real(Launch launch, Launcher launcher) {
  return launch.compute == Compute::float32 ? launcher(float{}) : launcher(double{});
}

template <class Launcher>
cudaError_t with_number(Launch launch, Launcher launcher) {
  return launch.compute == Compute::int64 ? launcher(int64_t{}) : with_real(launch, launcher);
}

}  // namespace tensorvet::cuda
