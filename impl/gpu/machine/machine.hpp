#pragma once

#include <mutex>

#include "gpu/machine/scheduler.hpp"

namespace tensorvet::cuda_host {

// Whose instrumented code this host thread is running.
enum class Running : uint8_t { other_code, launcher, kernel };
inline thread_local constinit Running running = Running::other_code;

// The one imitated device. Shared variables are statics, so there can be no second.
struct Machine {
  // Never destroyed: a static Storage may outlive any other static.
  static Machine& instance() {
    static auto* const kMachine = new Machine;
    return *kMachine;
  }

  // Also keeps it as the last error.
  cudaError_t failed(cudaError_t error) { return last_error = error; }

  std::recursive_mutex mutex;
  MemoryMap memory;
  Ordering ordering;
  Reporter reporter;
  Monitor monitor{memory, ordering, reporter};
  Scheduler scheduler{ordering, monitor, reporter};
  cudaError_t last_error = cudaSuccess;
};

}  // namespace tensorvet::cuda_host
