#include "ops/core/backward.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "ops/core/body.hpp"

namespace tensorvet {

Backward::Backward(const Operator& op, const InputTypes& inputs, const Attributes& given,
                   const InputTypes& heads, Subgradient subgradient)
    : Composer(subgradient),
      op_(op),
      attributes_(with_defaults(op, inputs, given)),
      inputs_(inputs.size()) {
  for (const auto& input : inputs) declare(input);
  for (const auto& head : heads) declare(head);
  program_.results.resize(inputs_);
  outputs_ = call(op.name, arguments(), given);
  outputs_.resize(heads.size());
}

GradientProgram Backward::program(const Operator& op, const InputTypes& inputs,
                                  const Attributes& given, const InputTypes& heads,
                                  const std::vector<bool>& wanted, Subgradient subgradient) {
  Backward g(op, inputs, given, heads, subgradient);
  op.gradient(g);
  for (size_t i = 0; i < inputs.size(); ++i) {
    size_t& gradient = g.program_.results[i];
    if (!wanted[i]) gradient = 0;
    if (wanted[i] && gradient == 0) gradient = g.filled(g[i].dims(), 0, g[i].dtype()).number();
  }
  g.program_.values = g.types().size();
  g.program_.drop_unused_steps();
  return std::move(g.program_);
}

std::vector<Term> Backward::reverse(const TermStep& step, const std::vector<Term>& totals,
                                    const std::vector<bool>& varies) {
  std::vector<Term> known(1);
  InputTypes inputs;
  InputTypes heads;
  std::vector<bool> wanted;
  for (const size_t input : step.inputs) {
    wanted.push_back(varies[input] && has_gradient(*step.op, inputs.size(), type_of(input).dtype));
    inputs.push_back(types()[input]);
    known.emplace_back(*this, input);
  }
  for (const Term& head : std::span(totals).subspan(step.first_output, step.outputs)) {
    heads.push_back(types()[head.number()]);
    known.push_back(head);
  }
  if (std::ranges::count(heads, true, &std::optional<TensorType>::has_value) == 0) return {};
  return program(*step.op, inputs, step.attributes, heads, wanted, subgradient())
      .execute(std::move(known), [&](const TermStep& inner, const std::vector<Term>& arguments) {
        return inner.op == nullptr ? std::vector{constant(*inner.constant)}
                                   : call(inner.op->name, arguments, inner.attributes);
      });
}

void Backward::differentiate(Formula formula) {
  const auto first = std::ssize(program_.steps);
  Call forward(*this, op_, arguments(), attributes_);
  const Term result = formula(forward).front();
  const std::vector<TermStep> steps(program_.steps.begin() + first, program_.steps.end());

  std::vector<bool> varies(types().size());
  for (size_t i = 0; i < inputs_; ++i)
    varies[1 + i] = has(i) && has_gradient(op_, i, (*this)[i].dtype());
  for (const TermStep& step : steps) {
    const bool is_moved = step.op != nullptr && step.op->gradient != nullptr &&
                          std::ranges::any_of(step.inputs, [&](size_t it) { return varies[it]; });
    for (size_t i = 0; is_moved && i < step.outputs; ++i)
      varies[step.first_output + i] = takes_head(*step.op, i, type_of(step.first_output + i).dtype);
  }
  std::vector<Term> totals(varies.size());
  if (varies[result.number()]) totals[result.number()] = head();
  for (const TermStep& step : std::views::reverse(steps)) {
    if (!varies[step.first_output]) continue;
    const std::vector<Term> gradients = reverse(step, totals, varies);
    for (size_t i = 0; i < gradients.size(); ++i) {
      Term& total = totals[step.inputs[i]];
      if (gradients[i]) total = total ? total + gradients[i] : gradients[i];
    }
  }
  for (size_t i = 0; i < inputs_; ++i) {
    if (totals[1 + i]) give(i, totals[1 + i]);
  }
}

std::vector<Term> Backward::arguments() {
  std::vector<Term> all(inputs_);
  for (size_t i = 0; i < inputs_; ++i) all[i] = (*this)[i];
  return all;
}

bool Backward::has_head(size_t output) const { return types()[1 + inputs_ + output].has_value(); }

Term Backward::head(size_t position) {
  if (has_head(position)) return {*this, 1 + inputs_ + position};
  return filled(output(position).dims(), 0, output(position).dtype());
}

void Backward::give(size_t input, Term gradient) {
  if (!has(input) || !is_float((*this)[input].dtype())) return;
  const Term x = (*this)[input];
  gradient = gradient.summed_to(x.dims()).as(x.dtype());
  size_t& total = program_.results[input];
  total = (total == 0 ? gradient : Term(*this, total) + gradient).number();
}

Term Backward::attribute(std::string_view name) {
  return number(kFloat32.round(attributes_.real(name)), (*this)[0].dtype());
}

bool has_gradient(const Operator& op, size_t input, DType dtype) {
  const Operand& operand = op.operand_at(input);
  return op.gradient != nullptr && kFloats.contains(dtype) && !operand.is_measured &&
         (operand.role == Operand::Role::data || operand.role == Operand::Role::parameter);
}

// Only Split's later outputs are results in their own right. The others are by-products.
bool takes_head(const Operator& op, size_t output, DType dtype) {
  return op.gradient != nullptr && kFloats.contains(dtype) &&
         (output == 0 || op.moves == Moves::copying);
}

Term share_of(Term wins, Term ties) {
  const Term part = ties.owner().between(1 / ties, like(ties, 0), like(ties, 1));
  return pick(wins, pick(ties > 1.5, part, 1), 0);
}

// The operator itself, run on the numbers of its elements, says where each one went.
void gradient_of_copying(Backward& g) {
  std::vector<Term> numbered = g.arguments();
  Dims starts(g.inputs());
  int64_t count = 1;  // Zero is no element's number.
  for (size_t i = 0; i < g.inputs(); ++i) {
    if (!g.has(i) || g.op().operand_at(i).role != Operand::Role::data) continue;
    numbered[i] = numbering(g, g[i].dims(), count);
    starts[i] = std::exchange(count, count + g[i].size());
  }
  const std::vector<Term> sources = g.call(g.op().name, numbered, g.attributes());
  for (size_t output = 0; output < g.outputs(); ++output) {
    if (!g.has_head(output)) continue;
    const Term sums = sum_by_position(g.head(output), sources[output], count);
    for (size_t i = 0; i < g.inputs(); ++i) {
      if (starts[i] > 0)
        g.give(i, sums.slice(0, starts[i], starts[i] + g[i].size()).reshaped(g[i].dims()));
    }
  }
}

void gradient_of_relabelling(Backward& g) { g.give(0, g.head().reshaped(g[0].dims())); }

}  // namespace tensorvet
