#include "ops/backward.hpp"

#include <algorithm>
#include <cmath>

#include "ops/axes.hpp"
#include "ops/registry.hpp"

namespace tensorvet {

DType Term::dtype() const { return owner_->type_of(number_).dtype; }

Dims Term::dims() const { return owner_->type_of(number_).shape.extents(); }

Term Term::then(std::string_view op, std::vector<Term> others, Attributes attributes) const {
  others.insert(others.begin(), *this);
  return owner_->call(op, others, std::move(attributes)).front();
}

Term Term::as(DType target) const {
  return target == dtype() ? *this : then("Cast", {}, {{"to", onnx_code(target)}});
}

Term Term::reshaped(const Dims& target) const {
  return target == dims() ? *this : then("Reshape", {owner_->list(target)}, {{"allowzero", 1}});
}

Term Term::transposed(const Dims& perm) const { return then("Transpose", {}, {{"perm", perm}}); }

Term Term::expanded(const Dims& target) const {
  return target == dims() ? *this : then("Expand", {owner_->list(target)});
}

Term Term::slice(int64_t axis, int64_t start, int64_t end) const {
  return then("Slice", {owner_->list({start}), owner_->list({end}), owner_->list({axis})});
}

Term Term::flipped() const {
  Dims perm = counting(rank());
  std::swap(perm[perm.size() - 2], perm.back());
  return transposed(perm);
}

Term Term::sum(const Dims& axes) const {
  return axes.empty() ? *this : then("ReduceSum", {owner_->list(axes)});
}

Term Term::mean(const Dims& axes) const {
  return axes.empty() ? *this : then("ReduceMean", {owner_->list(axes)});
}

Term Term::summed_to(const Dims& target) const {
  const Term whole = expanded(broadcast(Shape(dims()), Shape(target)).extents());
  const Dims all = whole.dims();
  const int64_t added = std::ssize(all) - std::ssize(target);
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(all); ++axis) {
    if (all[axis] != (axis < added ? 1 : target[axis - added])) axes.push_back(axis);
  }
  return whole.sum(axes).reshaped(target);
}

Backward::Backward(const Operator& op, const InputTypes& inputs, const Attributes& given,
                   const InputTypes& heads, Subgradient subgradient)
    : op_(op),
      attributes_(with_defaults(op, inputs, given)),
      inputs_(inputs.size()),
      subgradient_(subgradient),
      types_(1) {
  types_.insert(types_.end(), inputs.begin(), inputs.end());
  types_.insert(types_.end(), heads.begin(), heads.end());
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
  program_.values = types_.size();
  std::vector<bool> used(types_.size());
  for (const size_t gradient : program_.gradients) used[gradient] = true;
  std::vector<GradientProgram::Node> kept;
  while (!program_.nodes.empty()) {
    GradientProgram::Node node = std::move(program_.nodes.back());
    program_.nodes.pop_back();
    const auto first = used.begin() + static_cast<ptrdiff_t>(node.first_output);
    if (std::count(first, first + static_cast<ptrdiff_t>(node.outputs), true) == 0) continue;
    for (const size_t input : node.inputs) used[input] = true;
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  program_.nodes = std::move(kept);
}

const TensorType& Backward::type_of(size_t value) const {
  const std::optional<TensorType>& type = types_[value];
  TV_ASSERT(type.has_value());
  return *type;
}

bool Backward::has_head(size_t output) const { return types_[1 + inputs_ + output].has_value(); }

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

std::vector<Term> Backward::call(std::string_view name, const std::vector<Term>& inputs,
                                 Attributes attributes) {
  GradientProgram::Node node{&operator_named(name), std::move(attributes), {}, types_.size(), 0};
  InputTypes types;
  for (const Term& input : inputs) {
    node.inputs.push_back(input.number());
    types.push_back(types_[input.number()]);
  }
  std::vector<Term> results;
  for (TensorType& type : infer(*node.op, types, node.attributes)) {
    results.emplace_back(*this, types_.size());
    types_.emplace_back(std::move(type));
  }
  node.outputs = results.size();
  program_.nodes.push_back(std::move(node));
  return results;
}

Term Backward::constant(ReferenceTensor tensor) {
  types_.emplace_back(known_type({.role = Operand::Role::steering}, tensor));
  program_.nodes.push_back({.first_output = types_.size() - 1,
                            .outputs = 1,
                            .constant = std::make_shared<ReferenceTensor>(std::move(tensor))});
  return {*this, types_.size() - 1};
}

Term Backward::number(double value, DType dtype, double radius) {
  if (!is_float(dtype)) return integers({}, {static_cast<int64_t>(value)}).as(dtype);
  return constant({dtype, {}, std::vector{rounded_in(float_format(dtype), {value, radius})}});
}

Term Backward::attribute(std::string_view name) {
  return number(kFloat32.round(attributes_.real(name)), (*this)[0].dtype());
}

Term Backward::filled(const Dims& dims, double value, DType dtype) {
  return number(value, dtype).expanded(dims);
}

Term Backward::integers(const Dims& dims, const Dims& values) {
  return constant(to_reference(Tensor::from_integers(DType::int64, dims, values)));
}

Term Backward::unless_overflow(Term result, Term intermediate) {
  return subgradient_ == Subgradient::one ? result : pick(intermediate.then("IsInf"), 0, result);
}

Term Backward::between(Term usual, Term low, Term high) {
  if (subgradient_ == Subgradient::one) return usual;
  return low + (high - low) * number(0.5, low.dtype(), 0.5);
}

bool has_gradient(const Operator& op, size_t input, DType dtype) {
  const Operand::Role role = op.operand_at(input).role;
  return op.gradient != nullptr && kFloats.contains(dtype) &&
         (role == Operand::Role::data || role == Operand::Role::parameter);
}

// Only Split's later outputs are results in their own right. The others are by-products.
bool takes_head(const Operator& op, size_t output, DType dtype) {
  return op.gradient != nullptr && kFloats.contains(dtype) &&
         (output == 0 || op.gradient == gradient_of_copying);
}

Term share_of(Term wins, Term ties) {
  const Term part = ties.owner().between(1 / ties, like(ties, 0), like(ties, 1));
  return pick(wins, pick(ties > 1.5, part, 1), 0);
}

Term numbering(Backward& g, const Dims& dims, int64_t first) {
  Dims numbers = counting(element_count(dims));
  for (int64_t& number : numbers) number += first;
  return g.integers(dims, numbers);
}

Term sum_by_position(Term terms, Term positions, int64_t count) {
  const Dims flat{terms.size()};
  return terms.owner()
      .filled({count}, 0, terms.dtype())
      .then("ScatterElements",
            {positions.expanded(terms.dims()).reshaped(flat), terms.reshaped(flat)},
            {{"reduction", "add"}});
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
