#pragma once

#include "case/case.hpp"
#include "ops/core/limits.hpp"

namespace tensorvet {

// A binding to a spec, in one direction.
struct FusedKernel {
  // Throws, naming the step at fault, unless the spec makes sense in each of the dtypes.
  FusedKernel(OperatorSupport its_support, bool runs_backward);

  // A forward call whose inputs have their types, and no values yet.
  struct Outline {
    Case the_case;
    double work = 0;  // About the count of elements and products that it computes.
  };

  // Throws, naming the step at fault and the symbols, if they do not suit the spec.
  Outline outline(DType dtype, const Attributes& symbols) const;

  // An input that has more distinct elements than there are values for, if the outline has one.
  const Graph::Parameter* crowded_input(const Case& outline) const;

  OperatorSupport support;
  Graph spec;
  bool is_backward;
};

}  // namespace tensorvet
