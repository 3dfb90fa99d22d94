#pragma once

#include "judge/judge.hpp"

// A bound holds for the worst luck in every rounding, so a small error in all of the elements
// passes it. Their errors together show that. docs/judge.md derives the test.

namespace tensorvet {

// An excess counts only if it shows on the case's own inputs and on three fresh sets.
inline constexpr uint64_t kInputsForTypicalError = 4;

// The test is valid only if both hold: many roundings count, and none much more than another.
bool has_enough_elements(const Expected& expected);
bool has_dense_inputs(const Case& the_case);

// Each dense input is shuffled and scaled a little, so it keeps its signs and its range.
Case with_fresh_inputs(Case the_case, uint64_t seed);

// The values have passed their bounds.
std::optional<Failure> excess_of_typical_error(const Strings& names, const Expected& expected,
                                               const std::vector<Value>& values,
                                               const ExpectWith& expect_with);

}  // namespace tensorvet
