#pragma once

#include "properties/tests/planted/plant.hpp"

namespace tensorvet {

using faulty::run_rightly;
using faulty::run_with;
using faulty::StepValues;

// The fault stands in for one step.
inline Plant instead_of(std::string_view op, std::function<StepValues(const StepCall&)> fault) {
  return {.for_state = faulty::in_step("", op, std::move(fault)).state};
}

inline Selection property(const std::string& name, DType dtype = DType::float32) {
  return {{}, {name}, {dtype}};
}

// A fault in one rule's code may be found apart in each rule that has it.
inline void expect_finding(const Plant& plant, const Selection& selection,
                           std::string_view phrase) {
  EXPECT_TRUE(contains(joined(findings_for(plant, selection), "\n"), phrase));
}

}  // namespace tensorvet
