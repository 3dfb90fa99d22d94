#pragma once

#include "gpu/build/cuda_build.hpp"
#include "runner/backend.hpp"
#include "runner/worker/process.hpp"

namespace tensorvet::cli {

inline constexpr std::string_view kOneDnnBackend = "onednn";

// For any backend but a CUDA file, which must first be built. Throws if there is no such backend.
Command worker_command(const BackendChoice& choice, const std::string& python);

Command worker_command(const CudaBuild& library);

}  // namespace tensorvet::cli
