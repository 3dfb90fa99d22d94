#pragma once

#include "runner/backend.hpp"
#include "runner/worker/process.hpp"

namespace tensorvet::cli {

inline constexpr std::string_view kOneDnnBackend = "onednn";

// This program, as `tensorvet worker ARGUMENTS`.
Command own_worker(Strings arguments);

// For any backend but a CUDA file, which must first be built. Throws if there is no such backend.
Command worker_command(const BackendChoice& choice, const std::string& python);

}  // namespace tensorvet::cli
