#pragma once

#include "case/case.hpp"

namespace tensorvet {

// The same computation, with plain steps in the place of each body. A backward pass is spelt out,
// operator by operator.
Case inlined(const Case& the_case);

// Without the backward passes of those calls, and so without inference.
Case inlined_forward(const Case& the_case);

bool has_control_steps(const Case& the_case);

// The same, with those unrolled. Throws if a condition has no one right value.
Case unrolled(const Case& the_case);

// For each output of the call, whether a gradient can start there; for each input, whether one
// arrives.
struct GradientPaths {
  std::vector<bool> outputs;
  std::vector<bool> inputs;
};
GradientPaths gradient_paths(const Case& the_case, const Step& call);

}  // namespace tensorvet
