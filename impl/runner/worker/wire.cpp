#include "runner/worker/wire.hpp"

#include "case/expect.hpp"
#include "ir/binary_codec.hpp"
#include "ops/control/unroll.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

Strings changed_attributes(const Operator* op, const Step& step, const InputTypes& inputs) {
  Strings changed;
  for (const auto& [name, given] : step.attributes) {
    Attributes others = step.attributes;
    others.erase(name);
    const Attributes defaults = op == nullptr ? others : with_defaults(*op, inputs, others);
    if (!defaults.has(name) || *defaults.find(name) != given) changed.push_back(name);
  }
  return changed;
}

Definition definition_of(const Step& step, const CaseTypes& types) {
  const Operator* op = operator_of(step);
  if (op == nullptr && !step.body)
    return {is_control_step(step.op) ? Attributes() : attributes_for_hook(step)};

  const InputTypes inputs = types.inputs_of(step);
  Definition it{types.attributes_of(step), types.data_dtype(step)};
  for (size_t i = 0; i < std::max(op == nullptr ? 0 : op->operands.size(), inputs.size()); ++i)
    it.steering.push_back(operand_in(step, i).decides_shape() ? 1 : 0);
  it.changed = changed_attributes(op, step, inputs);
  for (const std::string& name : step.outputs) {
    const TensorType& type = types.of(name.empty() ? step.outputs.front() : name);
    it.output_types.push_back(
        {type.dtype, type.shape.is_known() ? type.shape.extents() : Dims{Shape::kUnknown}});
  }
  if (op == nullptr) return it;
  it.domain = op->domain;
  it.since =
      std::max(op->since, op->call_since == nullptr ? 0 : op->call_since({inputs, it.attributes}));
  return it;
}

}  // namespace

std::vector<Definition> definitions_of(const Case& the_case) {
  const CaseTypes types(the_case, Knowledge::full);
  std::vector<Definition> definitions;
  definitions.reserve(the_case.steps.size());
  for (const Step& step : the_case.steps) definitions.push_back(definition_of(step, types));
  return definitions;
}

template <class Message>
Bytes encode(const Message& message) {
  return encoded(message);
}

template <class Message>
Message decode(ByteView bytes) {
  return Decoder(bytes, std::is_same_v<Message, Request> || std::is_same_v<Message, Graph>)
      .read<Message>();
}

template Bytes encode(const Greeting&);
template Bytes encode(const Request&);
template Bytes encode(const Outcome&);
template Bytes encode(const Reproducer&);
template Greeting decode(ByteView);
template Request decode(ByteView);
template Outcome decode(ByteView);
template Reproducer decode(ByteView);
template TracedSpec decode(ByteView);
template Graph decode(ByteView);

std::string wire_schema() {
  Schema schema;
  schema.add<Greeting>("Greeting");
  schema.add<Request>("Request");
  schema.add<Outcome>("Outcome");
  schema.add<Reproducer>("Reproducer");
  schema.add<TracedSpec>("TracedSpec");
  schema.add<Graph>("Graph");
  return schema.text();
}

}  // namespace tensorvet
