#pragma once

#include "runner/interpreter.hpp"

// The reference backend with a part replaced from outside, so that its own code holds no fault.

namespace tensorvet::faulty {

using Kernel = std::function<void(const OperatorCall&)>;
using StepValues = std::vector<Value>;

struct Alteration {
  // Where it shows first: in the cases of one operator, or else in those of one property.
  std::string_view op;
  std::string_view property;

  std::function<bool(const Case&)> applies;  // Without one, to every case.
  std::function<void(Case&)> rewrite;
  Kernel kernel;
  Interpreter::StateRunner state;
  std::function<void(const Case&, StepValues&)> spoil;
  std::vector<Invariance> same_bits;  // What it promises of that operator.
};

// It offers all that the reference does, unless it is told otherwise.
std::unique_ptr<Backend> altered_reference(Alteration alteration,
                                           std::optional<Capabilities> offered = std::nullopt);

// Stands in for one operator's steps. As in a runtime, backward passes and fused kernels have code
// of their own.
Alteration in_kernel(std::string_view op, Kernel kernel);

// Stands in for one state step.
Alteration in_step(std::string_view property, std::string_view step,
                   std::function<StepValues(const StepCall&)> run);

// What the reference does: as it is asked, with other attributes, or with another input.
void run_rightly(const OperatorCall& call);
void run_with(const OperatorCall& call, const Attributes& changes);
void run_with(const OperatorCall& call, size_t position, const Tensor& input);
StepValues run_rightly(const StepCall& call);
StepValues run_with(const StepCall& call, const Attributes& changes);

}  // namespace tensorvet::faulty
