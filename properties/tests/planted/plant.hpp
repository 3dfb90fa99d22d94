#pragma once

#include "backends/testing/alteration.hpp"
#include "properties/tests/support.hpp"
#include "search/plan.hpp"
#include "search/results.hpp"

namespace tensorvet {

// Runs after the right answer has been written, and spoils it or the memory around it.
using DeviceFault = std::function<void(const OperatorCall&)>;

// Spoils the values of a run.
using OutcomeFault = std::function<void(const Case&, std::vector<Value>&)>;

struct Plant {
  DeviceFault on_device;
  OutcomeFault on_outcome;
  Interpreter::StateRunner for_state = run_state_step;
  uint64_t cases = 300;
};

std::unique_ptr<Backend> faulty_backend(const Plant& plant);

// Each finding as the user would read it, less its count of cases.
Strings findings_for(const Plant& plant, const Selection& selection, int jobs = 1);

Results results_for(const Plant& plant, const Selection& selection, uint64_t cases, int jobs = 1);

void expect_one_finding(const Plant& plant, const Selection& selection, const Strings& phrases);

}  // namespace tensorvet
