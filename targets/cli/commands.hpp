#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "runner/backend.hpp"
#include "runner/worker/worker.hpp"

// Each command returns its exit status, or throws if it could not run.

namespace tensorvet::cli {

enum ExitStatus : uint8_t { kNothingFound = 0, kFindings = 1, kCouldNotRun = 2 };

struct RunOptions {
  bool strict = false;
  std::string known;
  std::string python;
  Strings settings;  // Each KEY=VALUE.
  Strings compiler_flags;
  WorkerLimits limits;
  std::string out;
};

struct CheckOptions {
  std::string backend;
  Strings ops;
  Strings properties;
  Strings dtypes;
  std::string graph;
  std::string inputs;
  Strings extents;
  std::string against;
  std::optional<double> max_error;
  std::optional<double> seconds;
  std::optional<uint64_t> cases;
  std::string seed = "0";
  int jobs = 1;
  std::string shard;
  std::string sizes = "all";
  RunOptions run{.out = "tensorvet-out/check"};
};

struct ReplayOptions {
  Strings paths;
  std::string backend;
  RunOptions run{.out = "tensorvet-out/replay"};
};

struct RunCommandOptions {
  std::string program;
  Strings arguments;
  std::string seed = "0";
  // A program's launches are far larger than a case's.
  RunOptions run{.limits = {.case_seconds = 120}, .out = "tensorvet-out/run"};
};

// What `fuzz` and `reseed` are to run.
struct FuzzedOptions {
  Strings targets;
  std::string against;
  Strings ops;
  Strings properties;
  Strings passed_flags;  // For the engine, or for the compiler of a CUDA file.
  RunOptions run{.out = "tensorvet-out/fuzz"};
};

struct FuzzCommandOptions {
  FuzzedOptions fuzzed;
  std::string engine = "libfuzzer";
  double seconds = 60;
  std::optional<int> jobs;
  std::string seeds;
};

struct ReseedOptions {
  FuzzedOptions fuzzed;
  std::string from = "tensorvet-out/fuzz";
  std::string seeds;
};

struct PromoteOptions {
  std::string finding;
  std::string name;
  std::string to;
};

struct MergeOptions {
  Strings folders;
  std::string out;
};

ExitStatus check(const CheckOptions& options);
ExitStatus replay(const ReplayOptions& options);
ExitStatus run_whole_program(const RunCommandOptions& options);
ExitStatus fuzz(const FuzzCommandOptions& options);
ExitStatus reseed(const ReseedOptions& options);
ExitStatus promote(const PromoteOptions& options);
ExitStatus merge(const MergeOptions& options);

inline constexpr int kInspectFormat = 1;
ExitStatus inspect(const Path& file, bool as_json);
void inspect_symbol(const Path& file, bool as_json);

ExitStatus list(const std::string& what);

// What the harness runs to have a built-in backend in another process. With `library`, cuda-host
// runs that built CUDA file's kernels in place of its own.
ExitStatus worker(const std::string& backend, const std::string& library, const Strings& settings);
ExitStatus build_extension(const std::string& source, const std::string& library,
                           const Strings& settings);

}  // namespace tensorvet::cli
