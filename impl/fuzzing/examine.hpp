#pragma once

#include "fuzzing/corpus.hpp"
#include "harness/results.hpp"

namespace tensorvet {

// Runs the target on the input alone. If it fails, adds to `results` a shrunk finding, or one more
// case of a finding that is there. If a case crashes, adds to `avoided` what the target should no
// longer run. Throws Interrupted.
enum class Examined : uint8_t { passes, is_new, is_duplicate };
Examined examine_input(const FuzzProgram& program, const std::string& input, Results& results,
                       std::vector<Finding>& avoided);

// For an input that failed only in the engine, whose log has the account.
void add_unrepeated(const FuzzProgram& program, const std::string& input, const Path& engine_log,
                    Results& results);

}  // namespace tensorvet
