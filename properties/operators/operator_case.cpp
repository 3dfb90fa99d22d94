#include "properties/operators/operator_case.hpp"

#include "ops/draw/draw.hpp"
#include "ops/draw/values.hpp"

namespace tensorvet {
namespace {

// A generator knows few reals and lists, and a binding may list others. Integers are left
// alone, since the values of an input may depend on one.
void take_listed_values(Choices& choices, const Operator& op, const Limits& limits,
                        Case& the_case) {
  Attributes& attributes = the_case.steps.front().attributes;
  const Attributes drawn = attributes;
  for (const AttributeSpec& spec : op.attributes) {
    const auto listed = limits.attributes.find(std::string(spec.name));
    if (listed == limits.attributes.end() || listed->second.empty()) continue;
    if (spec.type == AttributeType::integers && drawn.has(spec.name) &&
        is_among(*drawn.find(spec.name), listed->second))
      continue;
    const auto value = listed_value(choices.pick("listed value", listed->second), spec.type);
    if (value) attributes.set(spec.name, *value);
  }
  if (attributes == drawn) return;
  try {
    const CaseTypes inferred(the_case, Knowledge::full);
  } catch (const Error&) {
    attributes = drawn;  // They do not fit these inputs.
  }
}

}  // namespace

OperatorCase draw_operator_case(Choices& choices, const Domain& domain, DrawStyle style) {
  const auto [op, dtypes] = choices.pick("operator", domain.operators);
  // A backend that names its dtypes means them for every operand.
  style.mixes_dtypes =
      ((op->dtypes_in(kDefaultOpset) & kDefaultDTypes) - dtypes).empty() && !style.needs_gradient;
  const DType dtype = draw_dtype(choices, kDTypeQuestion, dtypes);
  const OperatorSupport& support = domain.support_of(*op, dtype, style.needs_gradient);
  style.limits = support.limits;
  style.dtypes = kDefaultDTypes | support.dtypes;
  style.scale = domain.scale;
  if (domain.scale == Scale::tiny)
    style.limits.max_rank = std::min<int64_t>(style.limits.max_rank, 4);
  Draw draw(choices, dtype, std::move(style));
  draw.call(*op);

  OperatorCase drawn{.limits = draw.style().limits};
  Step step{.op = std::string(op->name), .attributes = std::move(draw.attributes)};
  for (size_t i = 0; i < draw.outputs; ++i) {
    step.outputs.push_back(draw.outputs == 1 ? "out" : formatted("out{}", i));
  }
  for (const int64_t output : draw.omitted_outputs) step.outputs[output].clear();
  for (std::optional<DrawnInput>& input : draw.inputs) {
    const size_t position = step.inputs.size();
    const Operand& operand = op->operand_at(position);
    std::string name(input ? operand.name : "");
    if (operand.arity == Operand::Arity::variadic) name += std::to_string(position);
    step.inputs.push_back(name);
    if (!input) continue;
    drawn.the_case.inputs.push_back({name, std::move(input->tensor)});
    drawn.any_values.push_back(input->any_values);
  }
  drawn.the_case.observe = step.outputs;
  std::erase(drawn.the_case.observe, "");
  drawn.the_case.steps.push_back(std::move(step));
  if (!drawn.limits.attributes.empty() && choices.chance("listed values", 70))
    take_listed_values(choices, *op, drawn.limits, drawn.the_case);
  // To an ONNX adapter, the upper half of these stands for the opsets after 25.
  drawn.the_case.variant = choices.upto("variant", drawn.limits.opset > 25 ? 511 : 255);
  return drawn;
}

}  // namespace tensorvet
