#include "harness/expect.hpp"

#include <algorithm>

#include "ops/registry.hpp"

namespace tensorvet {
namespace {

size_t first_data_input(const Step& step) {
  size_t input = 0;
  while (role_in(step, input) != Operand::Role::data) ++input;
  return input;
}

void check_outputs(const Case& the_case, const Step& step, const std::vector<TensorType>& outputs) {
  if (step.outputs.size() != outputs.size()) {
    fail("{} has {}, not {}", step.op, counted(outputs.size(), "output"), step.outputs.size());
  }
  for (const auto& [output, input] : step.in_place) {
    const auto position = std::ranges::find(step.outputs, output) - step.outputs.begin();
    if (!can_overwrite(the_case, step, input, outputs[position])) {
      fail(
          "{} cannot write '{}' over '{}': that needs an elementwise operator, and an input of the "
          "output's type that overlaps neither itself nor another view",
          step.op, output, input);
    }
  }
}

}  // namespace

CaseTypes::CaseTypes(const Case& the_case, Knowledge knowledge) {
  const auto is_hidden = [&](const Input& input) {
    return knowledge == Knowledge::declared && input.declared.has_value();
  };
  for (const Input& input : the_case.inputs) {
    const Shape actual(input.tensor.dims());
    const Shape shape = is_hidden(input) ? input.declared.value_or(actual) : actual;
    types_.emplace(input.name, TensorType{input.tensor.dtype(), shape, std::nullopt});
  }
  for_each_use(the_case, [&](const Input& input, Operand::Role role) {
    if (!is_hidden(input) && role == Operand::Role::steering) {
      types_.at(input.name) = known_type(role, input.tensor);
    }
  });
  ElementBudget budget;
  for (const Step& step : the_case.steps) {
    const Operator* op = find_operator(step.op);
    if (op == nullptr) continue;
    const std::vector<TensorType> outputs =
        infer(*op, inputs_of(step), step.attributes, step.outputs.size());
    if (knowledge == Knowledge::full) check_outputs(the_case, step, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].shape.is_known()) budget.spend(step.outputs.at(i), outputs[i].shape.extents());
      types_.emplace(step.outputs.at(i), outputs[i]);
    }
  }
}

const TensorType& CaseTypes::of(const std::string& name) const {
  const auto found = types_.find(name);
  if (found == types_.end()) fail("'{}' is neither an input nor an operator's output", name);
  return found->second;
}

InputTypes CaseTypes::inputs_of(const Step& step) const {
  InputTypes inputs(step.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!step.inputs[i].empty()) inputs[i] = of(step.inputs[i]);
  }
  return inputs;
}

DType CaseTypes::data_dtype(const Step& step) const {
  return of(step.inputs[first_data_input(step)]).dtype;
}

bool can_overwrite(const Case& the_case, const Step& step, const std::string& input,
                   const TensorType& output) {
  const Input* target = the_case.find_input(input);
  if (target == nullptr || !operator_named(step.op).elementwise) return false;
  const Tensor& view = target->tensor;
  const auto is_apart_or_the_same = [&](const Input& other) {
    const Tensor& x = other.tensor;
    return x.storage() != view.storage() ||
           (x.dims() == view.dims() && x.strides() == view.strides() &&
            x.offset() == view.offset());
  };
  return view.dtype() == output.dtype && Shape(view.dims()) == output.shape &&
         !view.overlaps_itself() && std::ranges::all_of(the_case.inputs, is_apart_or_the_same);
}

std::vector<ReferenceTensor> expect(const Case& the_case, const ArithmeticOf& arithmetic_of) {
  const CaseTypes types(the_case, Knowledge::full);
  std::map<std::string, ReferenceTensor> values;
  for (const Input& input : the_case.inputs) values.emplace(input.name, to_reference(input.tensor));
  for (const Step& step : the_case.steps) {
    const Operator* op = find_operator(step.op);
    if (op == nullptr) fail("{} takes only operators, not {}", the_case.property, step.op);
    std::vector<const ReferenceTensor*> inputs;
    for (const std::string& name : step.inputs) {
      inputs.push_back(name.empty() ? nullptr : &values.at(name));
    }
    std::vector<ReferenceTensor> outputs =
        evaluate(*op, inputs, step.attributes, arithmetic_of(step, types.data_dtype(step)));
    for (size_t i = 0; i < outputs.size(); ++i) {
      values.emplace(step.outputs[i], std::move(outputs[i]));
    }
  }
  std::vector<ReferenceTensor> observed;
  for (const std::string& name : the_case.observe) {
    observed.push_back(std::move(values.extract(name).mapped()));
  }
  return observed;
}

}  // namespace tensorvet
