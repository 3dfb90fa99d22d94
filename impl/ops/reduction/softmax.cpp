#include "ops/reduction/softmax.hpp"

#include <algorithm>
#include <cmath>

#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet {
namespace {

// An element further than this below the maximum has no share in any format.
constexpr double kFurthestExponent = 750;

}  // namespace

ShiftedExponentials::Ends::Ends(std::span<const Bounded> row, double side) : side_(side) {
  const auto end_of = [&](const Bounded& x) { return x.value + side * x.radius; };
  const Bounded* top = &*std::ranges::max_element(row, {}, end_of);
  first_ = end_of(*top);
  for (const Bounded& x : row) second_ = &x == top ? second_ : std::max(second_, end_of(x));
  for (const Bounded& x : row) {
    if (&x != top && std::isfinite(x.value)) rest_ += std::exp(end_of(x) - second_);
  }
  all_ = 1 + rest_ * std::exp(second_ - first_);
}

double ShiftedExponentials::Ends::share_against(const Bounded& x) const {
  const double own = x.value + side_ * x.radius;
  const double other_end = x.value - side_ * x.radius;
  if (own == first_) return 1 / (1 + rest_ * std::exp(second_ - other_end));
  return 1 / (1 + (all_ - std::exp(own - first_)) * std::exp(first_ - other_end));
}

ShiftedExponentials::ShiftedExponentials(const RealMath& math, std::span<const Bounded> row)
    : math_(math),
      u_(math.working().unit_roundoff() + kFloat64.unit_roundoff()),
      highest_(-HUGE_VAL),
      is_empty_(row.empty()) {
  for (const Bounded& x : row) {
    highest_ = std::max(highest_, x.value);
    input_radius_ = std::max(input_radius_, x.radius);
    has_nan_ = has_nan_ || std::isnan(x.value);
    certainty_ = loosest(certainty_, x.certainty);
  }
  if (is_exceptional()) {
    sum_ = static_cast<double>(std::ranges::count(row, highest_, &Bounded::value));
    return;
  }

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
  double distances = 3 * weighted_distance / sum_ + 4 * std::log(sum_);
  if (math.is_noisy()) rescalings = std::min(rescalings, 2 * std::sqrt(rescalings));
  if (input_radius_ > 0) {
    lows_ = Ends(row, -1);
    highs_ = Ends(row, 1);
    // Neither the weighted distance nor ln S can pass ln n, wherever the elements lie.
    distances = 7 * std::log(length);
    rescalings = length - static_cast<double>(std::ranges::count(row, -HUGE_VAL, &Bounded::value));
    // A kernel may compute the scores twice, and shift the second by what it found in the first.
    distances += std::min(2 * input_radius_ / u_, 64 * (std::abs(highest_) + input_radius_));
  }
  sum_error_ = 2 * exp_error + rescalings * (exp_error + u_) +
               u_ * (math.roundoffs_in(length) + 2 + distances);
}

// Given an infinite maximum, the stable formulas give NaN. A guard against that gives zeros, or
// shares the whole among the largest elements, which is the limit.
Bounded ShiftedExponentials::exceptional(const Bounded& x) const {
  if (has_nan_) return {NAN, 0, certainty_};
  const double limit = x.value == highest_ ? 1 / sum_ : 0;
  const double share = math_.reading().pick({kNaN, highest_ < 0 ? 0 : limit, limit});
  return {share, share > 0 ? 8 * u_ * share : 0, loosest(certainty_, Certainty::conventional)};
}

Bounded ShiftedExponentials::softmax(const Bounded& x) const {
  if (is_exceptional()) return exceptional(x);
  const double value = std::exp(x.value - highest_) / sum_;
  const double distance = value == 0 ? 0 : highest_ - x.value;
  const double underflow = 2 * math_.working().smallest_normal();
  if (input_radius_ == 0 || std::isinf(x.value)) {
    const double radius = value * std::expm1(sum_error_ + 3 * u_ * distance) + underflow;
    return radius < 1 ? Bounded{value, radius, certainty_} : Bounded::undetermined(value);
  }
  // However uncertain the elements are, a share lies between 0 and 1.
  const double most = lows_.share_against(x);
  const double least = highs_.share_against(x);
  const double furthest = std::min(highest_ - x.value + 2 * input_radius_, kFurthestExponent);
  const double radius = std::max(most - value, value - least) +
                        most * std::expm1(sum_error_ + 3 * u_ * furthest) + underflow;
  return radius < 2 ? Bounded{value, radius, certainty_} : Bounded::undetermined(value);
}

// Admits both (x - max) - log(sum) and x - (max + log(sum)).
Bounded ShiftedExponentials::log_softmax(const Bounded& x) const {
  if (is_exceptional()) {
    const Bounded share = exceptional(x);
    return {std::log(share.value), share.radius > 0 ? 8 * u_ * (1 + std::log(sum_)) : 0,
            share.certainty};
  }
  if (std::isinf(x.value)) return {x.value, 0, certainty_};
  const double value = (x.value - highest_) - std::log(sum_);
  if (std::isinf(value)) return Bounded::undetermined(value);
  const double absolute =
      2 * input_radius_ + sum_error_ + 4 * u_ * std::log(sum_) + u_ * std::abs(highest_);
  return math_.smooth(value, {0, 0, certainty_}, 0, {2, absolute, kErrorOfFastLog});
}

Bounded ShiftedExponentials::log_sum_exp() const {
  if (has_nan_) return {NAN, 0, certainty_};
  // Shifting by an infinite maximum gives NaN, unless a library guards against it.
  if (is_empty_) return {highest_, 0, certainty_};
  if (std::isinf(highest_))
    return {math_.reading().pick({highest_, kNaN}), 0,
            loosest(certainty_, Certainty::conventional)};
  return math_.smooth(
      highest_ + std::log(sum_), {0, 0, certainty_}, 0,
      {1, 2 * input_radius_ + sum_error_ + 4 * u_ * std::log(sum_), kErrorOfFastLog});
}

namespace ops {
namespace {

void draw_softmax(Draw& draw) {
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  const int64_t axis = draw.axis(rank);
  draw.scores(dims, axis);
  draw.set("axis", draw.spelled(axis, rank), -1);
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
          .attributes = {integer_spec("axis", -1)},
          .draw = draw_softmax,
          .infer = infer_softmax,
          .evaluate = evaluate,
          .takes_masks = true,
          .breaches = {breach::axis()},
          .independence = any_other_axis};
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
