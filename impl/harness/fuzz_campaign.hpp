#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/fuzz_engine.hpp"
#include "harness/fuzz_finding.hpp"

namespace tensorvet {

struct FuzzOptions {
  Engine engine = Engine::libfuzzer;
  Strings targets;
  double seconds = 60;  // In all.
  int jobs = 1;
  uint32_t seed = 1;
  Strings engine_flags;
  Path binaries;  // Holds one for each target.
  Path seeds;     // Holds TARGET/seeds/ and TARGET/dictionary.dict. It is only read.
  Path out;
};

struct FuzzedTarget {
  std::string name;
  uint64_t executions = 0;
  uint64_t edges = 0;
  uint64_t findings = 0;
  std::string error;  // Why the engine did not run, if it did not.
};

struct FuzzResults {
  std::vector<FuzzedTarget> targets;
  std::vector<FuzzFinding> findings;
  double seconds = 0;
  bool complete = false;
};

struct FuzzListener {
  std::function<void(double seconds, const Strings& running)> on_progress;
  std::function<void(const FuzzResults&)> on_run_ended;
};

// Shares the time among the targets, with `jobs` engines running at once. Spare jobs go to more
// engines on the same targets.
FuzzResults run_fuzzers(const FuzzOptions& options, const FuzzListener& listener);

}  // namespace tensorvet
