#pragma once

#include "properties/tests/plant.hpp"

namespace tensorvet {

using StepValues = std::vector<Value>;

// The fault stands in for one step.
inline Plant instead_of(std::string op, std::function<StepValues(const StepCall&)> fault) {
  return {.for_state = [op = std::move(op), fault = std::move(fault)](
                           const Step& step, std::span<const Value> inputs) {
    return step.op == op ? fault({step, inputs}) : run_state_step(step, inputs);
  }};
}

inline StepValues run_rightly(const StepCall& call) {
  return run_state_step(call.step, call.inputs);
}

inline StepValues run_with(const StepCall& call, const Attributes& changes) {
  Step step = call.step;
  step.attributes = changes.over(step.attributes);
  return run_state_step(step, call.inputs);
}

inline Selection law(const std::string& name, DType dtype = DType::float32) {
  return {{}, {name}, {dtype}};
}

// A fault in one rule's code may be found apart in each rule that has it.
inline void expect_finding(const Plant& plant, const Selection& selection,
                           std::string_view phrase) {
  EXPECT_TRUE(contains(joined(findings_for(plant, selection), "\n"), phrase));
}

}  // namespace tensorvet
