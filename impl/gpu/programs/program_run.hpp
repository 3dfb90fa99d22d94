#pragma once

#include "gpu/build/nvcc.hpp"
#include "runner/worker/worker.hpp"
#include "search/results.hpp"

namespace tensorvet {

struct ProgramOptions {
  BackendChoice program;  // A CUDA file or an executable.
  Strings arguments;
  uint64_t seed = 0;
  bool strict = false;
  std::string python;   // For a script.
  WorkerLimits limits;  // The time is that of one launch.
};

// Runs a whole program on cuda-host, with this one's input and output. Throws if it cannot begin.
Results run_program(const ProgramOptions& options, const InstallWheel& install);

}  // namespace tensorvet
