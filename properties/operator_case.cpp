#include "properties/operator_case.hpp"

#include "ops/draw.hpp"
#include "ops/draw_values.hpp"

namespace tensorvet {

OperatorCase draw_operator_case(Choices& choices, const Domain& domain, DrawStyle style) {
  const auto [op, dtypes] = choices.pick("operator", domain.operators);
  // A backend that names its dtypes means them for every operand.
  style.mixes_dtypes = dtypes == op->dtypes && !style.needs_gradient;
  const DType dtype = draw_dtype(choices, "dtype", dtypes);
  style.limits = domain.limits_of(*op, dtype, style.needs_gradient);
  if (domain.small) {
    style.longest = 6;
    style.limits.max_rank = std::min<int64_t>(style.limits.max_rank, 4);
  }
  Draw draw(choices, dtype, std::move(style));
  op->draw(draw);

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
  drawn.the_case.variant = choices.upto("variant", 255);
  return drawn;
}

}  // namespace tensorvet
