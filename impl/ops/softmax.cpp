#include "ops/softmax.hpp"

#include <algorithm>
#include <cmath>

#include "ops/axes.hpp"
#include "ops/backward.hpp"
#include "ops/draw.hpp"
#include "ops/operator.hpp"

namespace tensorvet {

ShiftedExponentials::ShiftedExponentials(const RealMath& math, std::span<const Bounded> row)
    : math_(math),
      u_(math.working().unit_roundoff() + kFloat64.unit_roundoff()),
      highest_(-HUGE_VAL),
      is_empty_(row.empty()) {
  double input_radius = 0;
  for (const Bounded& x : row) {
    highest_ = std::max(highest_, x.value);
    input_radius = std::max(input_radius, x.radius);
    has_nan_ = has_nan_ || std::isnan(x.value);
    certainty_ = loosest(certainty_, x.certainty);
  }
  if (exceptional()) return;

  const double exp_error = 2 * math.allowed_ulps(4) * u_;
  double weighted_distance = 0;
  double rescalings = 0;
  for (const Bounded& x : row) {
    const double term = std::exp(x.value - highest_);
    sum_ += term;
    if (term > 0) weighted_distance += term * (highest_ - x.value);
    if (term > 0 && x.value < highest_) ++rescalings;
  }
  const auto length = static_cast<double>(row.size());
  sum_error_ = 2 * input_radius + 2 * exp_error + rescalings * (exp_error + u_) +
               u_ * (length + 2 + 3 * weighted_distance / sum_ + 4 * std::log(sum_));
}

std::optional<Bounded> ShiftedExponentials::exceptional() const {
  if (has_nan_) return Bounded{NAN, 0, certainty_};
  // Given an infinite maximum, the stable formulas and the specification's own disagree.
  if (std::isinf(highest_)) return Bounded{NAN, 0, loosest(certainty_, Certainty::conventional)};
  return std::nullopt;
}

Bounded ShiftedExponentials::softmax(const Bounded& x) const {
  if (const auto settled = exceptional()) return *settled;
  const double value = std::exp(x.value - highest_) / sum_;
  const double distance = value == 0 ? 0 : highest_ - x.value;
  const double radius =
      value * std::expm1(sum_error_ + 3 * u_ * distance) + 2 * math_.working().smallest_normal();
  return radius < 1 ? Bounded{value, radius, certainty_} : Bounded::undetermined(value);
}

// Admits both (x - max) - log(sum) and x - (max + log(sum)).
Bounded ShiftedExponentials::log_softmax(const Bounded& x) const {
  if (const auto settled = exceptional()) return *settled;
  if (std::isinf(x.value)) return {x.value, 0, certainty_};
  const double value = (x.value - highest_) - std::log(sum_);
  if (std::isinf(value)) return Bounded::undetermined(value);
  const double absolute = sum_error_ + 4 * u_ * std::log(sum_) + u_ * std::abs(highest_);
  return math_.smooth(value, {0, 0, certainty_}, 0, {2, absolute});
}

Bounded ShiftedExponentials::log_sum_exp() const {
  if (has_nan_) return {NAN, 0, certainty_};
  // Shifting by an infinite maximum gives NaN, unless a library guards against it.
  if (std::isinf(highest_))
    return {highest_, 0,
            loosest(certainty_, is_empty_ ? Certainty::specified : Certainty::conventional)};
  return math_.smooth(highest_ + std::log(sum_), {0, 0, certainty_}, 0,
                      {1, sum_error_ + 4 * u_ * std::log(sum_)});
}

namespace ops {
namespace {

void draw_softmax(Draw& draw) {
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  draw.set("axis", draw.spelled(draw.axis(rank), rank), -1);
}

std::vector<TensorType> infer_softmax(const Inference& in) {
  if (in[0].shape.has_rank()) normalize_axis(in.attributes.integer("axis"), in[0].shape.rank());
  return {{in[0].dtype, in[0].shape}};
}

template <auto kOfElement>
void evaluate_softmax(const Evaluation& in) {
  const RealMath math(in[0].dtype, in.arithmetic);
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), std::ssize(in[0].dims));
  std::vector<Bounded> elements = in[0].as<Bounded>();
  std::vector<Bounded> row;
  AroundAxis(in[0].dims, axis).for_each_line([&](const Dims& line) {
    row.clear();
    for (const int64_t at : line) row.push_back(math.load(elements[at]));
    const ShiftedExponentials exponentials(math, row);
    for (size_t i = 0; i < line.size(); ++i)
      elements[line[i]] = math.store((exponentials.*kOfElement)(row[i]));
  });
  in.output().elements = std::move(elements);
}

Operator along_an_axis(std::string_view name, void (*evaluate)(const Evaluation&)) {
  return {.name = name,
          .dtypes = kFloats,
          .operands = {{"x"}},
          .attributes = {{"axis", AttributeType::integer, -1}},
          .draw = draw_softmax,
          .infer = infer_softmax,
          .evaluate = evaluate,
          .breaches = {breach::axis()}};
}

}  // namespace

Operator softmax() {
  return along_an_axis("Softmax", evaluate_softmax<&ShiftedExponentials::softmax>)
      .with([](Backward& g) {
        g.give(0, gradient_through_softmax(g.head(), g.output(), g.attributes().integer("axis")));
      });
}

Operator log_softmax() {
  return along_an_axis("LogSoftmax", evaluate_softmax<&ShiftedExponentials::log_softmax>)
      .with([](Backward& g) {
        g.give(0,
               g.head() - g.output().then("Exp") * g.head().sum({g.attributes().integer("axis")}));
      });
}

}  // namespace ops
}  // namespace tensorvet
