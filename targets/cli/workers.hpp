#pragma once

#include "gpu/build/cuda_build.hpp"
#include "targets/cli/commands.hpp"

namespace tensorvet::cli {

inline constexpr std::string_view kOneDnnBackend = "onednn";

struct WorkerCommand {
  Command command;
  WorkerLimits limits;
  std::optional<CudaBuild> library;  // The command works for as long as this lasts.
};

// Builds a CUDA file, and may install what a backend needs. Throws if there is no such backend.
WorkerCommand worker_for(const BackendChoice& choice, const RunOptions& options);

}  // namespace tensorvet::cli
