#include "state/optimizers/estimate.hpp"

#include <cmath>

namespace tensorvet {
namespace {

// What fast square roots and divisions on a GPU may cost.
constexpr double kRootOrDivisionUlps = 2;

Estimate undetermined_estimate(double guess) { return Estimate::of(Bounded::undetermined(guess)); }

// One form gives inf - inf where another gives inf, so only a lone term may be infinite.
Estimate not_finite(double value, const Estimate& a, const Estimate& b, bool is_lone_term) {
  const bool is_certain = std::isnan(a.value) || std::isnan(b.value) || is_lone_term;
  return Estimate::of({value, 0,
                       loosest(a.certainty, b.certainty,
                               is_certain ? Certainty::specified : Certainty::undetermined)});
}

bool both_finite(const Estimate& a, const Estimate& b) {
  return std::isfinite(a.value) && std::isfinite(b.value);
}

}  // namespace

Estimate Estimate::of(const Bounded& x) {
  const double magnitude = std::abs(x.value);
  const double terms = magnitude == 0 && x.radius == 0 ? 0 : 1;
  return {x.value, x.radius, magnitude, std::max(1.0, magnitude + x.radius), terms, 1, x.certainty};
}

Estimate operator-(Estimate x) {
  x.value = -x.value;
  return x;
}

Estimate operator+(const Estimate& a, const Estimate& b) {
  if (!both_finite(a, b)) {
    // Not zero times a product that may overflow.
    const auto is_plain_zero = [](const Estimate& x) { return x.terms == 0 && x.reach == 1; };
    return not_finite(a.value + b.value, a, b, is_plain_zero(a) || is_plain_zero(b));
  }
  if (std::isinf(a.value + b.value)) return undetermined_estimate(a.value + b.value);
  return {a.value + b.value,
          a.carried + b.carried,
          a.magnitude + b.magnitude,
          a.reach + b.reach,
          a.terms + b.terms,
          std::max(a.terms == 0 ? 1 : a.factors, b.terms == 0 ? 1 : b.factors),
          loosest(a.certainty, b.certainty)};
}

Estimate operator*(const Estimate& a, const Estimate& b) {
  if (!both_finite(a, b)) {
    // A finite factor that could round to zero would give NaN.
    const auto is_sure = [](const Estimate& x) {
      return x.terms == 1 && x.factors == 1 && x.magnitude > x.carried;
    };
    return not_finite(a.value * b.value, a, b, is_sure(a) && is_sure(b));
  }
  if (std::isinf(a.value * b.value)) return undetermined_estimate(a.value * b.value);
  return {a.value * b.value,
          a.magnitude * b.carried + b.magnitude * a.carried + a.carried * b.carried,
          a.magnitude * b.magnitude,
          a.reach * b.reach,
          a.terms * b.terms,
          a.factors + b.factors,
          loosest(a.certainty, b.certainty)};
}

EstimateMath::EstimateMath(DType dtype, const Arithmetic& declared,
                           const FloatFormat& setting_format)
    : real_(dtype, declared),
      stored_(float_format(dtype)),
      settings_(real_.working().precision < setting_format.precision ? real_.working()
                                                                     : setting_format),
      underflow_(real_.underflow()) {}

Bounded EstimateMath::settled(const Estimate& x) const {
  const FloatFormat& working = real_.working();
  if (!std::isfinite(x.value)) return {x.value, 0, x.certainty};
  // The reference's own float64 evaluation is one more of the orders.
  const double roundings = x.terms == 0 ? 0 : (x.factors - 1) + (x.terms - 1);
  const double drift = roundings * (working.unit_roundoff() + kFloat64.unit_roundoff());
  if (drift >= 0.5 || !(x.reach * (1 + 2 * drift) <= working.largest())) {
    return Bounded::undetermined(x.value);
  }
  const double radius = x.carried + drift / (1 - drift) * (x.magnitude + x.carried) +
                        roundings * (x.reach * underflow_);
  return {x.value, radius * (1 + 0x1p-40), x.certainty};
}

Estimate EstimateMath::operand(double value) const {
  return Estimate::of(real_.load(Bounded::exactly(value)));
}

// Two ulps: the value may have passed through text, or be a product of two rounded settings.
Estimate EstimateMath::setting(double value) const {
  if (!std::isfinite(settings_.round(value))) return undetermined_estimate(value);
  const bool is_exact = kFloat16.round(value) == value && settings_.round(value) == value;
  return Estimate::of(real_.load({value, is_exact ? 0 : 2 * settings_.ulp(value)}));
}

Estimate EstimateMath::power(double base, int64_t exponent) const {
  if (exponent == 0 || base == 0 || base == 1) return setting(exponent == 0 ? 1 : base);
  const double radius = setting(base).carried;
  const auto raised = [&](double x) { return std::pow(std::clamp(x, 0.0, 1.0), exponent); };
  const double value = raised(base);
  const double spread = std::max(raised(base + radius) - value, value - raised(base - radius));
  return Estimate::of({value, spread + 2 * settings_.ulp(value + spread)});
}

Estimate EstimateMath::one_minus(const Estimate& x) const {
  const Bounded part = settled(x);
  const double value = 1 - part.value;
  const bool is_exact =
      part.radius == 0 && settings_.round(value) == value && 1 - value == part.value;
  return Estimate::of({value, is_exact ? 0 : part.radius + settings_.ulp(value), part.certainty});
}

Estimate EstimateMath::reread(Estimate x) const {
  if (stored_ == real_.working()) return x;
  const Bounded wide = settled(x);
  const Bounded narrow = real_.store(wide);
  if (!std::isfinite(narrow.value) || narrow.certainty == Certainty::undetermined) {
    return std::isfinite(wide.value) ? undetermined_estimate(x.value) : x;
  }
  x.carried += narrow.radius - wide.radius;
  x.reach += narrow.radius - wide.radius;
  return x;
}

Estimate EstimateMath::scaled(const Estimate& factor, const Estimate& x) {
  if (factor.terms > 0) return factor * x;
  return std::isfinite(x.value) ? factor : undetermined_estimate(0);
}

Estimate EstimateMath::less_share(const Estimate& x, const Estimate& share) const {
  Estimate rest = x - scaled(share, x);
  if (share.terms > 0 && std::isfinite(rest.value) && settings_ != real_.working()) {
    rest.carried += 2 * settings_.unit_roundoff() * rest.magnitude;
  }
  return rest;
}

Estimate EstimateMath::blend(const Estimate& inertia, const Estimate& old,
                             const Estimate& sample) const {
  const Estimate weight = one_minus(inertia);
  Estimate sum = inertia * old + weight * sample;
  if (!std::isfinite(sum.value))
    return std::isnan(sum.value) ? sum : undetermined_estimate(sum.value);
  // The second form adds `old` whole, and takes most of it away again.
  sum.magnitude += old.magnitude;
  sum.reach += old.reach;
  sum.carried += weight.carried * old.magnitude;
  sum.terms += old.terms;
  sum.factors = std::max(sum.factors, 2.0);
  return sum;
}

Estimate EstimateMath::approximate(double value, double low, double high,
                                   Certainty certainty) const {
  const double spread = std::max(std::abs(low - value), std::abs(high - value));
  const double reach = std::abs(value) + spread;
  if (!std::isfinite(reach)) return undetermined_estimate(value);
  const double own = real_.allowed_ulps(kRootOrDivisionUlps) * real_.working().ulp(reach);
  return Estimate::of({value, spread + own + kFloat64.ulp(reach) + underflow_, certainty});
}

Estimate EstimateMath::divide(const Estimate& a, const Estimate& b) const {
  const Bounded x = settled(b);
  if (std::isnan(x.value)) return a * Estimate::of(x);
  if (std::isinf(x.value) || std::abs(x.value) <= x.radius) {
    return undetermined_estimate(a.value / x.value);
  }
  return a *
         approximate(1 / x.value, 1 / (x.value - x.radius), 1 / (x.value + x.radius), x.certainty);
}

Estimate EstimateMath::ratio_or_one(const Estimate& a, const Estimate& b) const {
  const Bounded x = settled(a);
  const Bounded y = settled(b);
  if (is_zero(Estimate::of(x)) || is_zero(Estimate::of(y))) return setting(1);
  if (x.straddles_zero() || y.straddles_zero() || x.value == 0 || y.value == 0 ||
      loosest(x.certainty, y.certainty) == Certainty::undetermined) {
    return undetermined_estimate(1);
  }
  return divide(a, b);
}

Estimate EstimateMath::root(const Estimate& x) const {
  const Bounded square = settled(x);
  if (square.value < 0) return undetermined_estimate(NAN);
  if (!std::isfinite(square.value) || x.terms == 0) return Estimate::of(square);
  return approximate(std::sqrt(square.value),
                     std::sqrt(std::max(square.value - square.radius, 0.0)),
                     std::sqrt(square.value + square.radius), square.certainty);
}

Estimate EstimateMath::root_of_difference(const Estimate& x) const {
  return settled(x).straddles_zero() ? undetermined_estimate(0) : root(x);
}

Estimate EstimateMath::norm(std::span<const Estimate> elements) const {
  Estimate sum = setting(0);
  for (const Estimate& each : elements) {
    const Estimate x = Estimate::of(settled(each));
    sum = sum + x * x;
  }
  // A norm that scales its elements first gives NaN for an infinity.
  return std::isinf(sum.value) ? undetermined_estimate(sum.value) : root(sum);
}

Estimate EstimateMath::maximum(const Estimate& x, const Estimate& limit) const {
  return Estimate::of(real_.maximum(settled(x), settled(limit)));
}

Estimate EstimateMath::sign(const Estimate& x) const {
  const Bounded number = settled(x);
  if (std::isnan(number.value) || number.straddles_zero()) return undetermined_estimate(0);
  return Estimate::of({number.value > 0   ? 1.0
                       : number.value < 0 ? -1.0
                                          : 0.0,
                       0, number.certainty});
}

Estimate EstimateMath::soft_threshold(const Estimate& x, const Estimate& by) const {
  const Bounded number = settled(x);
  const Bounded step = settled(by);
  if (!std::isfinite(number.value)) return undetermined_estimate(number.value);
  const double excess = std::abs(number.value) - step.value;
  const double radius = number.radius + step.radius;
  const Certainty certainty = loosest(number.certainty, step.certainty);
  if (excess + radius <= 0) return Estimate::of({0, 0, certainty});
  const double rounding = real_.working().ulp(std::abs(excess) + radius) + underflow_;
  return Estimate::of(
      {std::copysign(std::max(excess, 0.0), number.value), radius + rounding, certainty});
}

}  // namespace tensorvet
