#pragma once

#include "judge/judge.hpp"

// A deep network has no useful bound on all of its evaluations. Its radii are estimated from a few
// admitted ones instead. docs/judge.md gives the method and its margin.

namespace tensorvet {

// `effort` is that of one evaluation.
Expected with_estimated_radii(const ExpectWith& expect_with, double effort);

}  // namespace tensorvet
