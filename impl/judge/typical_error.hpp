#pragma once

#include "judge/judge.hpp"

// A bound holds for the worst luck in every rounding, so a small error in all of the elements
// passes it. Their errors together show that. docs/judge.md derives the test.

namespace tensorvet {

// An excess counts only if it shows on the case's own inputs and on three fresh sets.
inline constexpr uint64_t kInputsForTypicalError = 4;

// Of an admitted evaluation's result.
double typical_error_of(const ReferenceTensor& evaluated, const ReferenceTensor& expected);

// Each dense input is shuffled and scaled a little, so it keeps its signs and its range.
Case with_fresh_inputs(Case the_case, uint64_t seed);

// The values have passed their bounds. Notes an excess in the verdict, and each output that this
// test makes telling.
void judge_typical_error(const Case& the_case, const Expected& expected,
                         const std::vector<Value>& values, const ExpectWith& expect_with,
                         Verdict& verdict);

}  // namespace tensorvet
