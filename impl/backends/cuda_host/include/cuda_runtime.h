#pragma once

// Stands in for the CUDA toolkit's header of this name, so that kernels build as C++ and run on the
// CPU. The names are CUDA's. They sit in an inline namespace, so that one program can also link the
// real runtime.

#include <cstddef>
#include <functional>
#include <tuple>
#include <utility>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, performance-enum-size)

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)

// Blocks run one after another, so one copy serves them all.
#define __shared__ static thread_local

inline namespace tensorvet_cuda_host {

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  constexpr dim3(unsigned along_x = 1, unsigned along_y = 1, unsigned along_z = 1)
      : x(along_x), y(along_y), z(along_z) {}

  unsigned x, y, z;
};

inline thread_local constinit uint3 threadIdx{};
inline thread_local constinit uint3 blockIdx{};
inline thread_local constinit dim3 blockDim;
inline thread_local constinit dim3 gridDim;

void __syncthreads(const char* file = __builtin_FILE(), int line = __builtin_LINE());

enum cudaError_t : int {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
};

enum cudaMemcpyKind : int { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost = 2 };

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
};

const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaMalloc(void** memory, size_t size);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind);
cudaError_t cudaDeviceSynchronize();

// Runs `thread` once for each thread of the grid, before it returns.
cudaError_t launch_on_host(const cudaLaunchConfig_t& config, const std::function<void()>& thread);

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  const std::tuple<Parameters...> parameters(std::forward<Arguments>(arguments)...);
  return launch_on_host(*config, [&] { std::apply(kernel, parameters); });
}

}  // namespace tensorvet_cuda_host

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, performance-enum-size)
