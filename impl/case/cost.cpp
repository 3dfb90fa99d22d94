#include "case/cost.hpp"

#include <algorithm>

#include "case/bodies.hpp"
#include "case/expect.hpp"
#include "ops/core/body.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

// A gradient's formula repeats the forward pass, and has several steps of its size.
constexpr double kCostOfABackwardPass = 5;

double elements_of(const TensorType& type) {
  return static_cast<double>(type.shape.element_count().value_or(0));
}

}  // namespace

Cost forward_cost_of(const Case& plain, const CaseTypes& types) {
  Cost cost;
  for (const Input& input : plain.inputs) {
    cost.elements += elements_of(types.of(input.name));
    cost.largest = std::max(cost.largest, elements_of(types.of(input.name)));
  }
  for (const Step& step : plain.steps) {
    const Operator* op = operator_of(step);
    if (op == nullptr) continue;
    // Those that the step leaves out are computed too, such as Attention's scores.
    const InputTypes inputs = types.inputs_of(step);
    const std::vector<TensorType> outputs =
        infer(*op, inputs, step.attributes, step.outputs.size());
    double largest = 0;
    for (const TensorType& output : outputs) {
      cost.elements += op->cost_of_an_element * elements_of(output);
      largest = std::max(largest, elements_of(output));
    }
    if (op->body != nullptr) cost.elements += cost_of_body(*op, inputs, step.attributes).elements;
    cost.products += work_of(*op, inputs, step.attributes, outputs) - largest;
    if (std::ranges::count(plain.observe, step.outputs.front()) > 0)
      cost.largest = std::max(cost.largest, elements_of(outputs.front()));
  }
  return cost;
}

Cost cost_of(const Case& the_case) {
  const Case plain = inlined_forward(the_case);
  Cost cost = forward_cost_of(plain, CaseTypes(plain, Knowledge::full));
  if (std::ranges::any_of(the_case.steps, &Step::runs_backward)) {
    cost.elements *= kCostOfABackwardPass;
    cost.products *= kCostOfABackwardPass;
  }
  return cost;
}

int64_t input_elements(const Case& the_case) {
  int64_t elements = 0;
  for (const Input& input : the_case.inputs) elements += input.size();
  return elements;
}

}  // namespace tensorvet
