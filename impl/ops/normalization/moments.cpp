#include "ops/normalization/moments.hpp"

#include <cmath>

namespace tensorvet {

Moments::Moments(const RealMath& math, std::span<const Bounded> row, const Bounded& epsilon,
                 bool centred)
    : math_(math) {
  RealMath::Sum sum(math);
  Certainty certainty = row.empty() ? Certainty::conventional : Certainty::specified;
  double input_radius = 0;
  for (const Bounded& x : row) {
    sum.add(x);
    certainty = loosest(certainty, x.certainty);
    input_radius = std::max(input_radius, x.radius);
  }
  if (centred) mean_ = sum.mean();
  // A running mean turns an infinity into NaN.
  if (std::isinf(mean_.value)) {
    mean_ = {math.reading().pick({mean_.value, kNaN}), 0,
             loosest(mean_.certainty, Certainty::conventional)};
  }

  double squares = 0;
  bool is_finite = true;
  for (const Bounded& x : row) {
    squares += (x.value - mean_.value) * (x.value - mean_.value);
    is_finite = is_finite && std::isfinite(x.value);
  }
  const auto n = static_cast<double>(row.size());
  variance_ = {row.empty() ? math.reading().pick({kNaN, 0.0}) : squares / n, 0, certainty};
  if (is_finite && !row.empty()) {
    const double u = math.working().unit_roundoff() + kFloat64.unit_roundoff();
    const double shift = mean_.radius + input_radius;  // Of each deviation.
    variance_.radius =
        shift * (2 * std::sqrt(variance_.value) + shift) + (n + 2) * math.underflow();
    variance_.radius +=
        std::expm1((math.roundoffs_in(n) + 8) * u) * (variance_.value + variance_.radius);
    const bool may_overflow =
        !(4 * n * (variance_.value + variance_.radius) <= math.working().largest());
    if (may_overflow || mean_.certainty == Certainty::undetermined)
      variance_ = Bounded::undetermined(variance_.value);
  }
  invert(epsilon);
}

Moments::Moments(const RealMath& math, const Bounded& mean, const Bounded& variance,
                 const Bounded& epsilon)
    : math_(math), mean_(mean), variance_(variance) {
  invert(epsilon);
}

void Moments::invert(const Bounded& epsilon) {
  const Bounded sum = math_.add(variance_, epsilon);
  inverse_ = {1 / std::sqrt(sum.value), 0, sum.certainty};
  if (!std::isfinite(sum.value)) return;
  // No stable formula gives a variance below zero.
  const double floor = variance_.value >= 0 ? epsilon.value - epsilon.radius : -HUGE_VAL;
  const double least = std::max(sum.value - sum.radius, floor);
  if (!(least >= math_.working().smallest_normal())) {
    inverse_.certainty = Certainty::undetermined;
    return;
  }
  const double spread = std::max(1 / std::sqrt(least) - inverse_.value,
                                 inverse_.value - 1 / std::sqrt(sum.value + sum.radius));
  inverse_ = math_.smooth(inverse_.value, {0, spread, sum.certainty}, 1, {4, 0});
}

Bounded Moments::normalized(const Bounded& x, const Bounded& scale, const Bounded& bias,
                            const FloatFormat& between) const {
  const double deviation = x.value - mean_.value;
  const double value = deviation * inverse_.value * scale.value + bias.value;
  const Certainty certainty =
      loosest(x.certainty, inverse_.certainty, scale.certainty, bias.certainty);
  if (std::isnan(x.value) || std::isnan(mean_.value) || std::isnan(inverse_.value) ||
      std::isnan(scale.value) || std::isnan(bias.value)) {
    return {NAN, 0, certainty};
  }
  const double inverse = inverse_.value + inverse_.radius;
  const double factor = std::abs(scale.value) + scale.radius;
  const double moved = x.radius + mean_.radius;
  const double reach = (std::abs(deviation) + moved) * inverse;  // Of the normalised x.
  const double operands = std::abs(x.value) + std::abs(mean_.value) + moved;
  const double largest_step =
      std::max({operands, 1.0}) * std::max(inverse, 1.0) * std::max(factor, 1.0);
  if (!(2 * largest_step <= math_.working().largest()) ||
      mean_.certainty == Certainty::undetermined ||
      !(reach * std::max(factor, 1.0) < between.largest() / 2)) {
    return Bounded::undetermined(value);
  }
  if (std::isinf(bias.value)) return {bias.value, 0, certainty};
  if (std::abs(bias.value) > math_.working().largest() / 2) return Bounded::undetermined(value);
  const double u = math_.working().unit_roundoff() + kFloat64.unit_roundoff();
  const double carried =
      reach * factor - std::abs(deviation * inverse_.value * scale.value) + bias.radius;
  const double rounding = 5 * u * operands * inverse * factor + 2 * u * std::abs(bias.value) +
                          2 * between.unit_roundoff() * reach * factor;
  const double underflow = (operands + inverse + factor + 2) * math_.underflow() +
                           (factor + 1) * between.smallest_subnormal();
  return math_.smooth(value, {0, carried + rounding + underflow, certainty}, 1, {1, 0});
}

}  // namespace tensorvet
