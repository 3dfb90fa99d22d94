#pragma once

#include "judge/judge.hpp"

// A deep network has no useful bound on all of its evaluations. Its radii are estimated from a few
// admitted ones instead. docs/judge.md gives the method and its margin.

namespace tensorvet {

// Whether a case of operators has so many products in a row that a bound which is carried through
// them says little. Its results are also continuous in them, so their errors can be estimated.
bool is_deep(const Case& plain);

// Whether the bounds that were carried through a case tell next to nothing, as they do after a sum
// of millions of terms, and its errors can be estimated.
bool needs_an_estimate(const Case& plain, const Expected& carried);

// `effort` is that of one evaluation.
Expected with_estimated_radii(const ExpectWith& expect_with, double effort);

}  // namespace tensorvet
