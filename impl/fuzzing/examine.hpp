#pragma once

#include "fuzzing/corpus.hpp"
#include "search/results.hpp"
#include "triage/known.hpp"

namespace tensorvet {

// What a target must get past when it starts again. Shrinking can lead far from the case that the
// engine met, so these have that case too.
struct Obstacles {
  std::vector<Finding> broken_properties;  // It counts their like, and goes on.
  std::vector<Finding> crashes;            // It does not run their like.
};

enum class Examined : uint8_t { passes, is_new, is_duplicate };

// Runs the target on the input alone. If it fails, adds to `obstacles`, and to `results` a shrunk
// finding or one more case of a finding that is there. Throws Interrupted.
Examined examine_input(const FuzzProgram& program, const std::string& input, Results& results,
                       Obstacles& obstacles);

// Runs the stored cases in the target, to learn which still fail.
void recheck(KnownFindings& known, const FuzzProgram& program);

// For an input that failed only in the engine, whose log has the account.
void add_unrepeated(const FuzzProgram& program, const std::string& input, const Path& engine_log,
                    Results& results);

}  // namespace tensorvet
