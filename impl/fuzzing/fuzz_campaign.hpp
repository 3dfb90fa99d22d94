#pragma once

#include <functional>

#include "fuzzing/corpus.hpp"
#include "fuzzing/engine.hpp"
#include "search/results.hpp"

namespace tensorvet {

struct FuzzOptions {
  Engine engine = Engine::libfuzzer;
  std::vector<FuzzProgram> programs;
  double seconds = 60;  // In all.
  int jobs = 1;
  uint32_t seed = 1;
  Strings engine_flags;
  Path seeds;  // May hold NAME/seeds/ and NAME/dictionary.dict. It is only read.
  Path out;
};

using FuzzListener = std::function<void(const Results& so_far, const std::string& doing)>;

// Shares the time among the targets, with `jobs` engines running at once. Spare jobs go to more
// engines on the same targets. Each goes on from what earlier runs left under `out`. An interrupt
// or an error ends it with the results so far.
void run_fuzzers(const FuzzOptions& options, const FuzzListener& listener, Results& results);

}  // namespace tensorvet
