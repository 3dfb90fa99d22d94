#pragma once

#include "gpu/runtime/registry.hpp"

namespace tensorvet::gpu::runtime {

// What is written between <<< and >>>, less the stream.
struct Configuration {
  dim3 grid;
  dim3 block;
  size_t dynamic_shared_bytes = 0;
  bool is_cooperative = false;
  std::optional<Dim3> cluster;
  bool is_dependent = false;
};

// A launch that is within CUDA's limits, with a copy of its arguments.
struct KernelCall {
  const void* stub = nullptr;
  Function function;
  Configuration configuration;
  std::vector<std::byte> parameters;
};

// Reports the first of CUDA's limits that it breaks, and fails.
KernelCall prepare_launch(const void* stub, const Configuration& configuration, void** arguments);

[[noreturn]] void reject_launch(const Function& function, const std::string& category,
                                const std::string& problem,
                                cudaError_t error = cudaErrorInvalidValue);

void run_kernel(const KernelCall& launch, Stream& stream, const Backtrace& place);

cudaFuncAttributes attributes_of(const Function& function);

// How many such blocks a multiprocessor holds at once.
int occupancy(const Function& function, int threads, size_t dynamic_shared_bytes);

// The most dynamic shared memory with which it holds so many.
size_t available_shared_bytes(const Function& function, int blocks, int threads);

uint64_t most_blocks_in_a_cluster(const Function& function);

}  // namespace tensorvet::gpu::runtime
