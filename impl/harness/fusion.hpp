#pragma once

#include "harness/judge.hpp"

// The meaning of a case that has a fused call.

namespace tensorvet {

// The same computation as plain steps. A backward pass is spelt out, operator by operator.
Case unfused(const Case& the_case);

// For each output of the call, whether a gradient can start there; for each input, whether one
// arrives.
struct GradientPaths {
  std::vector<bool> outputs;
  std::vector<bool> inputs;
};
GradientPaths gradient_paths(const Case& the_case, const Step& call);

// One tensor for each result of the call. The bounds admit intermediates that are rounded or kept
// wide, and equivalent formulas.
Expected expect_fused(const Case& the_case, const Backend& backend, const Loosen& loosen = {});

}  // namespace tensorvet
