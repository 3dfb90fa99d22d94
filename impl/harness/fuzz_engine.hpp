#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "harness/process.hpp"

// What differs between libFuzzer and AFL++: how each is started, and how each tells what it did.

namespace tensorvet {

enum class Engine : uint8_t { libfuzzer, afl };

inline std::string_view name_of(Engine engine) {
  return engine == Engine::afl ? "afl" : "libfuzzer";
}

// One engine on one target.
struct EngineRun {
  Path binary;
  Path dictionary;  // Need not exist.
  Path seeds;       // A copy, which the engine may touch.
  Path corpus;      // What the engine finds is added here.
  Path scratch;     // This run's own, and empty.
  Path log;
  int seconds;
  uint32_t seed;
  Strings flags;  // The user's, which win.
};

struct EngineResult {
  uint64_t executions = 0;
  uint64_t edges = 0;
  std::vector<Path> failing_inputs;
};

Command engine_command(Engine engine, const EngineRun& run);

// Whether the engine should be stopped once the run's seconds have passed. AFL++ starts its own
// clock only after calibrating the seeds, and has no figures to give before then.
bool needs_stopping(Engine engine, const EngineRun& run);

// After the engine has ended.
EngineResult collect_result(Engine engine, const EngineRun& run);

// Copies a file into a folder, under a name made from its contents.
Path store_by_contents(const Path& file, const Path& folder);

}  // namespace tensorvet
