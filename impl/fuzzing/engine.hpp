#pragma once

#include <string>
#include <vector>

#include "fuzzing/corpus.hpp"
#include "runner/worker/process.hpp"

// What differs between libFuzzer and AFL++: how each is started, and how each tells what it did.

namespace tensorvet {

// What OSS-Fuzz allows one input.
inline constexpr int kInputMegabytes = 2560;

enum class Engine : uint8_t { libfuzzer, afl };

inline std::string_view name_of(Engine engine) {
  return engine == Engine::afl ? "afl" : "libfuzzer";
}

// One engine on one target.
struct EngineRun {
  FuzzProgram program;
  Path dictionary;  // Need not exist.
  Path corpus;      // The engine only reads it.
  Path scratch;     // This run's own, and empty.
  Path log;
  int seconds;
  uint32_t seed;
  Strings flags;  // The user's, which win.
};

struct EngineFigures {
  uint64_t executions = 0;
  uint64_t edges = 0;
  bool got_past_corpus = false;
};

Command engine_command(Engine engine, const EngineRun& run);

// AFL++ goes on by itself, unless each failure would cost it a new worker.
bool stops_at_a_failure(Engine engine, const EngineRun& run);

// Whether the engine should be stopped once the run's seconds have passed. AFL++ starts its own
// clock only after calibrating the seeds, and has no figures to give before then.
bool needs_stopping(Engine engine, const EngineRun& run);

// After the engine has ended.
EngineFigures figures_of(Engine engine, const EngineRun& run);

struct Harvest {
  std::vector<Path> covering;  // Inputs that reached new code.
  std::vector<Path> failing;
};

// What either engine has left in a scratch folder, however it ended.
Harvest harvest_of(const Path& scratch);

// AFL++ passes over an input of the corpus that fails, with only a warning.
std::vector<Path> failing_corpus_inputs(const EngineRun& run);

// Has libFuzzer add to `kept` few enough of the other folders' inputs to reach all their edges.
Command pruning_command(const FuzzProgram& program, const Path& kept,
                        const std::vector<Path>& others, const Path& scratch);

}  // namespace tensorvet
