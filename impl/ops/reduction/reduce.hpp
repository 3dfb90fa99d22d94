#pragma once

#include "ops/core/term.hpp"

namespace tensorvet {

// A reduction's input shape as two of the same rank, each with 1 on the other's axes.
struct Reduction {
  Dims kept;
  Dims folded;
};

// `axes` is empty if that input is omitted.
Reduction split_for_reduction(const Dims& dims, const Dims& axes, const Attributes& attributes);

// It keeps the axes.
Term lp_norm(Term x, const Dims& axes, int64_t p);

}  // namespace tensorvet
