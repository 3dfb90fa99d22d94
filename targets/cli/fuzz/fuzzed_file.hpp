#pragma once

#include "fuzzing/engine.hpp"
#include "targets/cli/workers.hpp"

namespace tensorvet::cli {

// A user's CUDA or Python file as a fuzz target. The program works for as long as this lasts.
struct FileTarget {
  FileTarget(const FuzzedOptions& options, Engine engine);

  // Whether the targets are such a file. Throws if one is beside others, or if they are none and
  // have options that only a file takes.
  static bool is_named_in(const FuzzedOptions& options);

  WorkerCommand worker;
  FuzzProgram program;
  Strings engine_flags;
  std::shared_ptr<const Path> folder = temporary_folder();
};

}  // namespace tensorvet::cli
