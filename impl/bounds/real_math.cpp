#include "bounds/real_math.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/interrupt.hpp"
#include "base/random.hpp"

namespace tensorvet {
namespace {

constexpr double kOwnRoundoff = 0x1p-53;
constexpr double kOwnSubnormal = std::numeric_limits<double>::denorm_min();

// Below this, the residual of a double product may itself underflow.
constexpr double kSmallestExactResidual = 0x1p-960;

// Two roundings lose one subnormal at most. Another formula may scale that by a moderate factor.
constexpr double kRegroupedSubnormals = 4;
// In ulps. No inexact quotient or root lies halfway between two doubles.
constexpr double kJustUnderHalf = 0.5 - 0x1p-30;

// Covers the few roundings made in computing a radius.
double rounded_up(double radius) { return radius * (1 + 0x1p-48); }

// Settles a result whose radius may reach past the format's largest number.
Bounded with_overflow(const FloatFormat& format, Bounded x) {
  if (!std::isfinite(x.value) || x.certainty == Certainty::undetermined) return x;
  const double magnitude = std::abs(x.value);
  if (magnitude + x.radius <= format.largest() || std::isfinite(format.round(magnitude + x.radius)))
    return x;
  if (format.round(magnitude - x.radius) != HUGE_VAL) return Bounded::undetermined(x.value);
  return {std::copysign(HUGE_VAL, x.value), 0, x.certainty};
}

// Admits zero in place of a subnormal number.
Bounded flushable(const FloatFormat& format, Bounded x) {
  const double magnitude = std::abs(x.value);
  if (magnitude - x.radius < format.smallest_normal()) {
    x.radius = std::max(x.radius, magnitude);
    if (x.radius > 0) x.sign_of_zero = Certainty::undetermined;
  }
  return x;
}

double product_error(double a, double b, double product) {
  if (a == 0 || b == 0) return 0;
  if (std::abs(product) < kSmallestExactResidual) return kFloat64.ulp(product);
  return std::abs(std::fma(a, b, -product));
}

double product_radius(const Bounded& a, const Bounded& b) {
  if (a.radius == 0 && b.radius == 0) return 0;
  return std::abs(a.value) * b.radius + std::abs(b.value) * a.radius + a.radius * b.radius +
         kOwnSubnormal;
}

// Infinity times a number that may or may not be zero.
bool product_is_undetermined(const Bounded& a, const Bounded& b) {
  return (std::isinf(a.value) && b.straddles_zero()) || (std::isinf(b.value) && a.straddles_zero());
}

Bounded with_half_an_ulp(const FloatFormat& format, Bounded x) {
  if (!std::isfinite(x.value) || (x.radius == 0 && format.round(x.value) == x.value)) return x;
  x.radius += std::max(format.ulp(std::abs(x.value) + x.radius) / 2, kOwnSubnormal);
  return x;
}

// Ordinary results lie below float16's smallest normal number, so a regrouped step may not lose
// that much. In the wider formats it is negligible.
bool keeps_subnormals(const FloatFormat& stored, const Arithmetic& declared) {
  return stored == kFloat16 && !declared.flush_to_zero;
}

// What a regrouped product loses if a subnormal factor is rounded once more.
double scaled_underflow(const FloatFormat& stored, const Arithmetic& declared, double a, double b) {
  const auto [less, more] = std::minmax({std::abs(a), std::abs(b)});
  if (!declared.regrouped || !keeps_subnormals(stored, declared)) return 0;
  if (less == 0 || less >= stored.smallest_normal()) return 0;
  return std::min(more * stored.smallest_subnormal() / 2, stored.smallest_normal());
}

}  // namespace

Bounded rounded_in(const FloatFormat& format, Bounded x) {
  return with_half_an_ulp(format, with_overflow(format, x));
}

Bounded within_range(const FloatFormat& format, const Bounded& x) {
  const Bounded settled = with_overflow(format, x);
  return std::isinf(settled.value) && std::isfinite(x.value) ? Bounded::undetermined(x.value)
                                                             : settled;
}

Bounded maybe_rounded(const FloatFormat& format, const Bounded& x) {
  return with_half_an_ulp(format, within_range(format, x));
}

Bounded either(const Bounded& a, const Bounded& b) {
  if (std::isfinite(a.value) && std::isfinite(b.value)) {
    return {a.value, std::max(a.radius, std::abs(a.value - b.value) + b.radius),
            loosest(a.certainty, b.certainty)};
  }
  const bool agree = a.value == b.value || (std::isnan(a.value) && std::isnan(b.value));
  return agree ? Bounded{a.value, 0, loosest(a.certainty, b.certainty)}
               : Bounded::undetermined(a.value);
}

RealMath::RealMath(DType dtype, const Arithmetic& declared)
    : stored_(float_format(dtype)), working_(stored_), range_(stored_), declared_(declared) {
  if (size_of(dtype) < 4 && size_of(declared.accumulate) >= 4) working_ = kFloat32;
  if (declared.keeps_float32_range && dtype == DType::float16) range_ = working_;
  // The intrinsics are float32's, and they flush.
  declared_.fast_math = declared.fast_math && dtype != DType::float64;
  declared_.flush_to_zero =
      declared.flush_to_zero || (declared_.fast_math && dtype != DType::float16);
  roundoff_of_products_ = working_.unit_roundoff();
  const DType factors = declared.factors.value_or(DType::float64);
  if (working_ != kFloat32 || size_of(factors) > (declared.tf32 ? 4 : 2)) return;
  block_ = 16 / size_of(factors);
  roundoff_of_products_ = std::max(roundoff_of_products_, tensor_core_unit(factors) / 2);
}

// Errors that are rounded to nearest add up as a random walk does. Those of tensor cores, which
// truncate once in a block of terms, add up in full.
double RealMath::roundoffs_in(double roundings) const {
  return is_noisy() ? std::min(roundings, std::sqrt(roundings) + roundings / 16) : roundings;
}

// Equal numbers get equal errors, as they do from rounding.
Bounded RealMath::disturbed(Bounded x) const {
  if (!is_noisy() || !std::isfinite(x.value)) return x;
  const auto lot = static_cast<int64_t>(mix(declared_.noise, std::bit_cast<uint64_t>(x.value)));
  x.value += std::exchange(x.radius, 0) * static_cast<double>(lot) * 0x1p-63;
  return x;
}

Bounded RealMath::intermediate(const Bounded& x) const {
  return disturbed(load(with_half_an_ulp(stored_, within_range(range_, x))));
}

Bounded RealMath::if_approximated(Bounded quotient_or_root) const {
  if (declared_.fast_math && std::isfinite(quotient_or_root.value))
    quotient_or_root.radius += 2 * kFloat32.ulp(quotient_or_root.value);
  return quotient_or_root;
}

Bounded RealMath::flushed(const Bounded& x) const { return flushable(stored_, x); }

Bounded RealMath::cut_to_tf32(Bounded x) const {
  if (stored_ != kFloat32 || !std::isfinite(x.value)) return x;
  // A tensor core cuts more from the terms beside a subnormal.
  const bool is_subnormal = x.value != 0 && std::abs(x.value) < kFloat32.smallest_normal();
  if (!is_subnormal && kTensorFloat32.round(x.value) == x.value) return x;
  x.radius += kTensorFloat32.ulp(x.value);  // A whole ulp, since hardware may truncate.
  return with_overflow(kTensorFloat32, x);
}

Bounded RealMath::store(Bounded x) const {
  stop_if_cancelled();
  if (working_ != stored_) x = with_half_an_ulp(stored_, with_overflow(range_, x));
  if (declared_.ulps > 0 && std::isfinite(x.value)) {
    x.radius = std::max(x.radius, declared_.ulps * stored_.ulp(x.value));
  }
  return disturbed(load(x));
}

Bounded RealMath::lowest() { return Bounded::exactly(-HUGE_VAL); }

Bounded RealMath::highest() { return Bounded::exactly(HUGE_VAL); }

// IEEE 754 fixes the sign of a zero under these two, but ONNX does not, and 0 - x is common.
Bounded RealMath::negate(Bounded x) {
  x.value = -x.value;
  x.sign_of_zero = loosest(x.sign_of_zero, Certainty::conventional);
  return x;
}

Bounded RealMath::absolute(Bounded x) {
  x.value = std::abs(x.value);
  x.sign_of_zero = Certainty::conventional;
  return x;
}

Bounded RealMath::maximum(const Bounded& a, const Bounded& b) const {
  const Certainty certainty = loosest(a.certainty, b.certainty);
  if (std::isnan(a.value) || std::isnan(b.value)) {
    const Bounded& other = std::isnan(a.value) ? b : a;
    const Certainty open = loosest(certainty, Certainty::conventional);
    return reading().number == 0 ? Bounded{NAN, 0, open} : Bounded{other.value, other.radius, open};
  }
  Bounded high = a.value < b.value ? b : a;
  const Bounded& low = a.value < b.value ? a : b;
  high.certainty = certainty;
  if (std::isfinite(low.value) && low.value + low.radius >= high.value - high.radius) {
    high.radius = std::max(high.radius, low.radius);
    high.sign_of_zero = std::signbit(a.value) == std::signbit(b.value)
                            ? loosest(a.sign_of_zero, b.sign_of_zero)
                            : Certainty::undetermined;
  }
  return high;
}

Bounded RealMath::minimum(const Bounded& a, const Bounded& b) const {
  const auto mirrored = [](Bounded x) {
    x.value = -x.value;
    return x;
  };
  return mirrored(maximum(mirrored(a), mirrored(b)));
}

double RealMath::regrouping_error(double magnitude) const {
  if (!declared_.regrouped || magnitude == 0) return 0;
  // One evaluation rounds each step to the dtype once. Other formulas differ in the working format.
  return 2 * (is_noisy() ? working_ : stored_).unit_roundoff() * magnitude +
         (keeps_subnormals(stored_, declared_) ? kRegroupedSubnormals * stored_.smallest_subnormal()
                                               : stored_.smallest_normal());
}

Bounded RealMath::computed(const Bounded& a, const Bounded& b, double value, double carried,
                           double own_error) const {
  const Certainty certainty = loosest(a.certainty, b.certainty);
  if (!std::isfinite(a.value) || !std::isfinite(b.value)) return {value, 0, certainty};
  if (!std::isfinite(value)) {
    return carried == 0 ? Bounded{value, 0, certainty} : Bounded::undetermined(value);
  }
  const Bounded result = rounded_in(working_, {value, rounded_up(carried) + own_error, certainty});
  return declared_.flush_to_zero ? flushable(working_, result) : result;
}

Bounded RealMath::add(const Bounded& a, const Bounded& b) const {
  const double sum = a.value + b.value;
  const bool a_leads = std::abs(a.value) >= std::abs(b.value);
  // Dekker's exact residual.
  const double residual = a_leads ? b.value - (sum - a.value) : a.value - (sum - b.value);
  const double terms = a.value == 0 || b.value == 0 ? 0 : std::abs(a.value) + std::abs(b.value);
  return computed(a, b, sum, a.radius + b.radius + regrouping_error(terms), std::abs(residual));
}

Bounded RealMath::multiply(const Bounded& a, const Bounded& b) const {
  const double product = a.value * b.value;
  if (product_is_undetermined(a, b)) return Bounded::undetermined(product);
  const bool only_moves = std::abs(a.value) == 1 || std::abs(b.value) == 1;
  const double regrouping = only_moves ? 0
                                       : regrouping_error(std::abs(product)) +
                                             scaled_underflow(stored_, declared_, a.value, b.value);
  return computed(a, b, product, product_radius(a, b) + regrouping,
                  product_error(a.value, b.value, product));
}

Bounded RealMath::intermediate_product(const Bounded& a, const Bounded& b) const {
  const Bounded product = multiply(a, b);
  const bool overflowed =
      std::isinf(product.value) && std::isfinite(a.value) && std::isfinite(b.value);
  return overflowed ? Bounded::undetermined(product.value) : intermediate(product);
}

Bounded RealMath::divide(const Bounded& a, const Bounded& b) const {
  const double quotient = a.value / b.value;
  const bool unsure_pole =
      b.value == 0 && (b.sign_of_zero != Certainty::specified || a.straddles_zero());
  // __fdividef multiplies by a reciprocal, which is then flushed.
  const bool is_too_large =
      declared_.fast_math && std::isfinite(b.value) && std::abs(b.value) > 0x1p126;
  if (b.straddles_zero() || unsure_pole || is_too_large) return Bounded::undetermined(quotient);
  if (b.value == 0) return {quotient, 0, loosest(a.certainty, b.certainty)};
  const double carried =
      a.radius == 0 && b.radius == 0
          ? 0
          : (a.radius + std::abs(quotient) * b.radius) / (std::abs(b.value) - b.radius);
  const bool exact =
      quotient * b.value == a.value && product_error(quotient, b.value, a.value) == 0;
  const double own_error = std::max(kFloat64.ulp(quotient) * kJustUnderHalf, kOwnSubnormal);
  // Another formula multiplies by the reciprocal.
  const double regrouping = regrouping_error(std::abs(quotient)) +
                            scaled_underflow(stored_, declared_, a.value, 1 / b.value);
  return if_approximated(computed(a, b, quotient, carried + regrouping, exact ? 0 : own_error));
}

Bounded RealMath::square_root(const Bounded& x) const {
  const double root = std::sqrt(x.value);
  if (x.straddles_zero()) return Bounded::undetermined(root);
  if (!std::isfinite(root)) return {root, 0, x.certainty};
  const bool exact = root * root == x.value && product_error(root, root, x.value) == 0;
  return if_approximated(computed(x, x, root,
                                  (x.radius == 0 ? 0 : x.radius / root) + regrouping_error(root),
                                  exact ? 0 : kFloat64.ulp(root) * kJustUnderHalf));
}

Bounded RealMath::product(std::span<const Bounded> factors) const {
  // No partial product lies outside those of the large factors and of the small ones.
  double large = 1;
  double small = 1;
  double value = 1;
  double drift = 0;  // Relative, to first order.
  bool has_nan = false;
  bool has_infinity = false;
  Certainty certainty = Certainty::specified;
  for (const Bounded& x : factors) {
    const double magnitude = std::abs(x.value);
    certainty = loosest(certainty, x.straddles_zero() ? Certainty::undetermined : x.certainty);
    value *= x.value;
    has_nan = has_nan || std::isnan(x.value);
    has_infinity = has_infinity || std::isinf(x.value);
    if (!std::isfinite(x.value) || x.value == 0) continue;
    (magnitude > 1 ? large : small) *= magnitude;
    drift += x.radius / magnitude;
    if (lowest_bit(x.value) != magnitude) drift += working_.unit_roundoff() + kOwnRoundoff;
  }
  if (has_nan) return {NAN, 0, certainty};
  const double spread = std::expm1(2 * drift);
  const bool may_underflow = small * (1 - spread) < working_.smallest_normal();
  if (!(large * (1 + spread) <= working_.largest()) || (has_infinity && may_underflow)) {
    return Bounded::undetermined(value);
  }
  if (has_infinity) return {value, 0, certainty};
  const double lost =
      may_underflow ? 2 * static_cast<double>(factors.size()) * (large * underflow()) : 0;
  return {value, rounded_up(std::abs(value) * std::expm1(drift) + lost * (1 + spread)), certainty};
}

Bounded RealMath::elementary(double (*function)(double), const Bounded& x,
                             ErrorBudget budget) const {
  const double value = function(x.value);
  const double low = x.radius == 0 ? value : function(x.value - x.radius);
  const double high = x.radius == 0 ? value : function(x.value + x.radius);
  if (!std::isfinite(value)) {
    return std::isfinite(low) || std::isfinite(high) ? Bounded::undetermined(value)
                                                     : Bounded{value, 0, x.certainty};
  }
  const double carried = std::max(std::abs(low - value), std::abs(high - value));
  return within_budget(value, carried, x.certainty, budget);
}

Bounded RealMath::smooth(double value, const Bounded& x, double steepest,
                         ErrorBudget budget) const {
  if (!std::isfinite(value)) return {value, 0, x.certainty};
  return within_budget(value, steepest * x.radius, x.certainty, budget);
}

Bounded RealMath::within_budget(double value, double carried, Certainty certainty,
                                ErrorBudget budget) const {
  const double reach = std::abs(value) + carried;
  if (!std::isfinite(reach)) return Bounded::undetermined(value);
  const double radius = carried + allowed_ulps(budget.ulps) * working_.ulp(reach) +
                        budget.absolute + (declared_.fast_math ? budget.if_fast : 0) +
                        2 * kFloat64.ulp(reach);
  return with_overflow(working_, {value, rounded_up(radius), certainty});
}

void RealMath::Sum::add(const Bounded& term) {
  ++terms_.count;
  terms_.certainty = loosest(terms_.certainty, term.certainty);
  if (!std::isfinite(term.value)) {
    terms_.non_finite_sum += term.value;
    return;
  }
  if (term.is_zero()) return;
  ++terms_.nonzero;
  terms_.finite_sum += term.value;
  terms_.magnitude += std::abs(term.value);
  terms_.carried += term.radius;
  if (term.value != 0) terms_.grain = std::min(terms_.grain, lowest_bit(term.value));
}

void RealMath::Sum::add(const Sum& part) {
  const Terms& more = part.terms_;
  terms_.finite_sum += more.finite_sum;
  terms_.non_finite_sum += more.non_finite_sum;
  terms_.magnitude += more.magnitude;
  terms_.carried += more.carried;
  terms_.grain = std::min(terms_.grain, more.grain);
  terms_.count += more.count;
  terms_.nonzero += more.nonzero;
  terms_.has_products = terms_.has_products || more.has_products;
  terms_.certainty = loosest(terms_.certainty, more.certainty);
}

void RealMath::Sum::add_bounded_product(const Bounded& a, const Bounded& b) {
  terms_.has_products = true;
  Bounded product{a.value * b.value, 0, loosest(a.certainty, b.certainty)};
  const bool finite_factors = std::isfinite(a.value) && std::isfinite(b.value);
  if (std::isfinite(product.value)) {
    if (!a.is_zero() && !b.is_zero())
      product.radius = product_radius(a, b) + product_error(a.value, b.value, product.value);
  } else if (finite_factors || product_is_undetermined(a, b)) {
    product.certainty = Certainty::undetermined;
  }
  add(product);
  is_routine_ = !math_.declared_.tf32 && may_round();
}

// A sum that rounds k times is off by at most k u times its terms' magnitudes, for any k and any
// order (Jeannerod and Rump, 2013). The reference's own sum is such a sum too.
double RealMath::Sum::rounding_error(double roundings) const {
  double reach = terms_.magnitude + terms_.carried;
  // A partial sum of terms with random signs is about so large.
  if (math_.is_noisy())
    reach = std::min(reach, std::abs(terms_.finite_sum) + 2 * reach / std::sqrt(roundings + 1));
  return math_.roundoffs_in(roundings) * (roundoff() + kOwnRoundoff) * reach;
}

// A tensor core truncates each term, and the sum of each block: by two roundoffs in fp8, and
// otherwise by one and by two. The blocks need not begin at the first term.
double RealMath::Sum::roundings_of_products() const {
  const auto terms = static_cast<double>(terms_.nonzero);
  const bool is_fp8 = roundoff() > math_.working_.unit_roundoff();
  if (math_.block_ == 0 || (math_.is_noisy() && !is_fp8)) return terms;
  const auto blocks =
      static_cast<double>(std::min(terms_.nonzero, terms_.count / math_.block_ + 2));
  return is_fp8 ? 2 * (terms + blocks) : terms + 2 * blocks;
}

std::optional<Bounded> RealMath::Sum::exceptional(double error) const {
  if (std::isnan(terms_.non_finite_sum)) return Bounded{NAN, 0, terms_.certainty};
  // No partial sum exceeds the positive terms together, or the negative ones.
  const double reach = terms_.magnitude / 2 + std::abs(terms_.finite_sum) / 2 + error;
  if (!(reach <= math_.working_.largest())) {
    return Bounded::undetermined(terms_.finite_sum + terms_.non_finite_sum);
  }
  if (terms_.non_finite_sum != 0) return Bounded{terms_.non_finite_sum, 0, terms_.certainty};
  return std::nullopt;
}

Bounded RealMath::Sum::total() const {
  const double smallest = math_.underflow();
  const double regrouping =
      math_.regrouping_error(terms_.has_products || terms_.nonzero > 1 ? terms_.magnitude : 0);
  const bool every_partial_sum_is_exact =
      terms_.carried + regrouping == 0 && terms_.grain >= smallest && !may_round();
  double error = 0;
  if (!every_partial_sum_is_exact) {
    const auto terms = static_cast<double>(terms_.nonzero);
    // Additions lose nothing to underflow unless they flush; products do.
    const bool underflows = terms_.has_products || math_.declared_.flush_to_zero;
    error = rounded_up(terms_.carried + regrouping +
                       rounding_error(terms_.has_products ? roundings_of_products() : terms - 1)) +
            (underflows ? 2 * terms * smallest : 0);
  }
  return exceptional(error).value_or(Bounded{terms_.finite_sum, error, terms_.certainty});
}

// Admits dividing the sum, dividing each term, multiplying by 1/n instead, and for finite terms
// a running mean.
Bounded RealMath::Sum::mean() const {
  if (terms_.count == 0) return {math_.reading().pick({kNaN, 0.0}), 0, Certainty::conventional};
  const FloatFormat& working = math_.working_;
  const auto terms = static_cast<double>(terms_.count);
  const double error = rounded_up(terms_.carried + rounding_error(terms + 4 + 2 * std::log(terms)));
  // A running mean subtracts, so here terms of opposite signs can overflow together.
  if (!std::isnan(terms_.non_finite_sum) && !(terms_.magnitude + error <= working.largest())) {
    return Bounded::undetermined(terms_.finite_sum / terms + terms_.non_finite_sum);
  }
  if (const auto settled = exceptional(error)) return *settled;
  const double smallest = math_.underflow();
  const double underflow = terms_.nonzero == 0 ? 0 : (terms + 1) * smallest;
  return {terms_.finite_sum / terms, error / terms + underflow, terms_.certainty};
}

}  // namespace tensorvet
