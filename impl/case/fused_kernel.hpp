#pragma once

#include "case/case.hpp"
#include "case/tracer.hpp"
#include "ops/core/limits.hpp"

namespace tensorvet {

// A binding to a spec, in one direction.
struct FusedKernel {
  // Throws, naming the step at fault, unless the spec makes sense in each of the dtypes.
  FusedKernel(OperatorSupport its_support, bool runs_backward, Tracer tracer = {});

  // A forward call whose inputs have their types, and no values yet.
  struct Outline {
    Case the_case;
    double work = 0;  // About the count of elements and products that it computes.
  };

  // Throws, naming the step at fault and the symbols, if they do not suit the spec.
  Outline outline(DType dtype, const Attributes& symbols) const;

  // An input that has more distinct elements than there are values for, if the outline has one.
  const Graph::Parameter* crowded_input(const Case& outline) const;

  // The inputs of a task that are not drawn, with the values that it gives them.
  std::vector<Input> examples(const Attributes& symbols) const;

  bool is_a_task() const { return support.is_of_a_task(); }
  bool has_one_shape() const { return support.source == OperatorSupport::Source::task_shape; }

  OperatorSupport support;
  Graph spec;
  bool is_backward;

 private:
  TraceRequest request_for(const Attributes& symbols) const;

  std::shared_ptr<TracedGraphs> traced_;  // Null if it has a spec.
};

}  // namespace tensorvet
