#include <cuda_runtime.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "backends/cuda_host/grid.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
inline namespace tensorvet_cuda_host {
namespace {

// CUDA's limits, the same on every device since compute capability 3.0.
constexpr dim3 kLargestGrid(INT32_MAX, 65535, 65535);
constexpr dim3 kLargestBlock(1024, 1024, 64);
constexpr uint64_t kMostThreadsInBlock = 1024;
constexpr size_t kAllocationAlignment = 256;

bool fits(dim3 size, dim3 limit) {
  return size.x > 0 && size.y > 0 && size.z > 0 && size.x <= limit.x && size.y <= limit.y &&
         size.z <= limit.z;
}

}  // namespace

void __syncthreads(const char* file, int line) {
  tensorvet::cuda_host::wait_at_barrier(file, line);
}

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
  }
  return "unrecognized error code";
}

// Exactly the size asked for, so that AddressSanitizer sees the first byte past it.
cudaError_t cudaMalloc(void** memory, size_t size) {
  return posix_memalign(memory, kAllocationAlignment, size) == 0 ? cudaSuccess
                                                                 : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* memory) {
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind /*kind*/) {
  if (size > 0) std::memcpy(to, from, size);
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }

cudaError_t launch_on_host(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  const dim3 block = config.blockDim;
  if (!fits(config.gridDim, kLargestGrid) || !fits(block, kLargestBlock) ||
      uint64_t{block.x} * block.y * block.z > kMostThreadsInBlock) {
    return cudaErrorInvalidConfiguration;
  }
  tensorvet::cuda_host::run_grid(config.gridDim, block, thread);
  return cudaSuccess;
}

}  // namespace tensorvet_cuda_host
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
