#include "ops/body.hpp"

#include "ir/spec_parser.hpp"
#include "ops/core/instance.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

Instance body_for(const Operator& op, const std::vector<TensorType>& inputs,
                  const Attributes& attributes) {
  const auto data =
      std::ranges::find(op.operands, Operand::Role::data, &Operand::role) - op.operands.begin();
  return instantiate(*op.body, inputs.at(data).dtype, inputs, attributes);
}

std::vector<TensorType> infer_from_body(const Inference& in) {
  std::vector<TensorType> inputs;
  inputs.reserve(in.inputs.size());
  for (size_t i = 0; i < in.inputs.size(); ++i) inputs.push_back(in[i]);
  const Instance body = body_for(*in.op, inputs, in.attributes);
  std::vector<TensorType> outputs;
  for (const std::string& name : body.graph.outputs) outputs.push_back(body.types.at(name));
  return outputs;
}

void evaluate_from_body(const Evaluation& in) {
  std::vector<TensorType> types;
  std::map<std::string, ReferenceTensor> values;
  for (size_t i = 0; i < in.inputs.size(); ++i) {
    types.push_back({in[i].dtype, Shape(in[i].dims)});
    values.emplace(in.op->body->inputs[i].name, in[i]);
  }
  const Graph body = body_for(*in.op, types, in.attributes).graph;
  for (const Input& constant : body.constants)
    values.emplace(constant.name, to_reference(constant.tensor));

  Arithmetic arithmetic = in.arithmetic;
  arithmetic.regrouped = true;
  for (const Step& step : body.steps) {
    std::vector<const ReferenceTensor*> operands;
    for (const std::string& name : step.inputs)
      operands.push_back(name.empty() ? nullptr : &values.at(name));
    std::vector<ReferenceTensor> results =
        evaluate(operator_named(step.op), operands, step.attributes, arithmetic);
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      // An equivalent formula overflows in other places.
      results[i].doubt_special_values();
      values.emplace(step.outputs[i], std::move(results[i]));
    }
  }
  for (size_t i = 0; i < body.outputs.size(); ++i)
    in.outputs[i] = std::move(values.at(body.outputs[i]));
}

}  // namespace

Operator with_body(Operator op, std::string_view spec) {
  op.body = {std::make_shared<const Graph>(parse_spec(spec))};
  TV_ASSERT(op.body->inputs.size() == op.operands.size());
  op.infer = infer_from_body;
  op.evaluate = evaluate_from_body;
  return op;
}

}  // namespace tensorvet
