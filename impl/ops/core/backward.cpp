#include "ops/core/backward.hpp"

#include <algorithm>
#include <cmath>

namespace tensorvet {

Backward::Backward(const Operator& op, const InputTypes& inputs, const Attributes& given,
                   const InputTypes& heads, Subgradient subgradient)
    : Composer(subgradient),
      op_(op),
      attributes_(with_defaults(op, inputs, given)),
      inputs_(inputs.size()) {
  for (const auto& input : inputs) declare(input);
  for (const auto& head : heads) declare(head);
  program_.gradients.resize(inputs_);
  std::vector<Term> arguments(inputs_);
  for (size_t i = 0; i < inputs_; ++i) arguments[i] = (*this)[i];
  outputs_ = call(op.name, arguments, given);
  outputs_.resize(heads.size());
}

GradientProgram Backward::program(const Operator& op, const InputTypes& inputs,
                                  const Attributes& given, const InputTypes& heads,
                                  const std::vector<bool>& wanted, Subgradient subgradient) {
  Backward g(op, inputs, given, heads, subgradient);
  op.gradient(g);
  for (size_t i = 0; i < inputs.size(); ++i) {
    size_t& gradient = g.program_.gradients[i];
    if (!wanted[i]) gradient = 0;
    if (wanted[i] && gradient == 0) gradient = g.filled(g[i].dims(), 0, g[i].dtype()).number();
  }
  g.drop_unused_nodes();
  return std::move(g.program_);
}

void Backward::drop_unused_nodes() {
  program_.values = types().size();
  std::vector<bool> used(types().size());
  for (const size_t gradient : program_.gradients) used[gradient] = true;
  std::vector<TermStep> kept;
  while (!program_.nodes.empty()) {
    TermStep node = std::move(program_.nodes.back());
    program_.nodes.pop_back();
    const auto first = used.begin() + static_cast<ptrdiff_t>(node.first_output);
    if (std::count(first, first + static_cast<ptrdiff_t>(node.outputs), true) == 0) continue;
    for (const size_t input : node.inputs) used[input] = true;
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  program_.nodes = std::move(kept);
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
  size_t& total = program_.gradients[input];
  total = (total == 0 ? gradient : Term(*this, total) + gradient).number();
}

Term Backward::attribute(std::string_view name) {
  return number(kFloat32.round(attributes_.real(name)), (*this)[0].dtype());
}

bool has_gradient(const Operator& op, size_t input, DType dtype) {
  const Operand::Role role = op.operand_at(input).role;
  return op.gradient != nullptr && kFloats.contains(dtype) &&
         (role == Operand::Role::data || role == Operand::Role::parameter);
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
  std::vector<Term> numbered(g.inputs());
  Dims starts(g.inputs());
  int64_t count = 1;  // Zero is no element's number.
  for (size_t i = 0; i < g.inputs(); ++i) {
    numbered[i] = g[i];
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
