#include "ops/core/term.hpp"

#include <algorithm>
#include <cmath>

#include "ops/core/axes.hpp"
#include "ops/core/registry.hpp"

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

Term Term::unsqueezed(const Dims& axes) const { return then("Unsqueeze", {owner_->list(axes)}); }

Term Term::padded(int64_t axis, int64_t before, int64_t after) const {
  if (before == 0 && after == 0) return *this;
  return then("Pad", {owner_->list({before, after}), {}, owner_->list({axis})});
}

Term Term::gathered(int64_t axis, Term indices) const {
  return then("Gather", {indices}, {{"axis", axis}});
}

Term Term::at(int64_t axis, int64_t index) const {
  return gathered(axis, owner_->integers({}, {index}));
}

Term Term::widened() const { return dtype() == DType::float64 ? *this : as(DType::float32); }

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

std::vector<size_t> TermProgram::uses_of_each_value() const {
  std::vector<size_t> uses(values);
  for (const size_t result : results) ++uses[result];
  for (const TermStep& step : steps) {
    for (const size_t input : step.inputs) ++uses[input];
  }
  return uses;
}

void TermProgram::drop_unused_steps() {
  std::vector<bool> used(values);
  for (const size_t result : results) used[result] = true;
  std::vector<TermStep> kept;
  for (; !steps.empty(); steps.pop_back()) {
    TermStep& step = steps.back();
    const auto first = used.begin() + static_cast<ptrdiff_t>(step.first_output);
    if (std::count(first, first + static_cast<ptrdiff_t>(step.outputs), true) == 0) continue;
    for (const size_t input : step.inputs) used[input] = true;
    kept.push_back(std::move(step));
  }
  std::ranges::reverse(kept);
  steps = std::move(kept);
}

const TensorType& Composer::type_of(size_t value) const {
  const std::optional<TensorType>& type = types_[value];
  TV_ASSERT(type.has_value());
  return *type;
}

Term Composer::declare(std::optional<TensorType> type) {
  types_.push_back(std::move(type));
  return {*this, types_.size() - 1};
}

std::vector<Term> Composer::call(std::string_view name, const std::vector<Term>& inputs,
                                 Attributes attributes) {
  TermStep node{&operator_named(name), std::move(attributes), {}, types_.size(), 0};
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
  record(std::move(node));
  return results;
}

Term Composer::constant(ReferenceTensor tensor) {
  types_.emplace_back(known_type({.role = Operand::Role::steering}, tensor));
  record({.first_output = types_.size() - 1,
          .outputs = 1,
          .constant = std::make_shared<ReferenceTensor>(std::move(tensor))});
  return {*this, types_.size() - 1};
}

Term Composer::number(double value, DType dtype, double radius) {
  if (!is_float(dtype)) {
    if (!(std::abs(value) < 0x1p63)) fail("{} is no number of {}", value, name_of(dtype));
    return integers({}, {static_cast<int64_t>(value)}).as(dtype);
  }
  return constant({dtype, {}, std::vector{rounded_in(float_format(dtype), {value, radius})}});
}

Term Composer::filled(const Dims& dims, double value, DType dtype) {
  return number(value, dtype).expanded(dims);
}

Term Composer::integers(const Dims& dims, const Dims& values) {
  return constant(to_reference(Tensor::from_integers(DType::int64, dims, values)));
}

Term Composer::reals(const Dims& dims, std::vector<Bounded> values, DType dtype) {
  for (Bounded& x : values) x = rounded_in(float_format(dtype), x);
  return constant({dtype, dims, std::move(values)});
}

Term Composer::unless_overflow(Term result, Term intermediate) {
  return subgradient_ == Subgradient::one ? result : pick(intermediate.then("IsInf"), 0, result);
}

Term Composer::between(Term usual, Term low, Term high) {
  if (subgradient_ == Subgradient::one) return usual;
  return low + (high - low) * number(0.5, low.dtype(), 0.5);
}

Term concatenated(const std::vector<Term>& parts, int64_t axis) {
  return parts.front().owner().call("Concat", parts, {{"axis", axis}}).front();
}

Term stacked(std::vector<Term> parts, int64_t axis) {
  for (Term& part : parts) part = part.unsqueezed({axis});
  return concatenated(parts, axis);
}

Term numbering(Composer& g, const Dims& dims, int64_t first) {
  Dims numbers = counting(element_count(dims));
  for (int64_t& number : numbers) number += first;
  return g.integers(dims, numbers);
}

Term over_counts(Term x, const Dims& counts) {
  const FloatFormat format = float_format(x.dtype());
  const auto most = static_cast<double>(std::ranges::max(counts));
  // A second step adds to the bound. A small scale shrinks the first step's share of that.
  const double scale = most > format.largest() ? std::ldexp(1.0, 11 - std::ilogb(most)) : 1;
  std::vector<Bounded> divisors;
  divisors.reserve(counts.size());
  for (const int64_t count : counts)
    divisors.push_back(rounded_in(format, {static_cast<double>(count) * scale}));
  const Dims dims = counts.size() == 1 ? Dims{} : Dims{std::ssize(counts)};
  const Term quotient = x / x.owner().constant({x.dtype(), dims, std::move(divisors)});
  return scale == 1 ? quotient : quotient * scale;
}

Term sum_by_position(Term terms, Term positions, int64_t count) {
  const Dims flat{terms.size()};
  return terms.owner()
      .filled({count}, 0, terms.dtype())
      .then("ScatterElements",
            {positions.expanded(terms.dims()).reshaped(flat), terms.reshaped(flat)},
            {{"reduction", "add"}});
}

}  // namespace tensorvet
