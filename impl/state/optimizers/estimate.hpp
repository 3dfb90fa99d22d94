#pragma once

#include <span>

#include "bounds/real_math.hpp"

namespace tensorvet {

// A sum of products that libraries may factor or expand as they like: (1 - lr·wd)·w - lr·g, or
// w - lr·(g + wd·w). A Bounded follows one order of evaluation, and so cannot cover both. This
// keeps what all orders share. docs/optimizers.md derives its radius.
struct Estimate {
  double value = 0;
  double carried = 0;    // The error that comes from the factors' own radii.
  double magnitude = 0;  // The sum of the terms' absolute values.
  double reach = 0;    // No product of some of a term's factors, nor any sum of those, exceeds it.
  double terms = 0;    // When it is expanded. None make an exact zero.
  double factors = 0;  // In the longest term.
  Certainty certainty = Certainty::specified;

  // A single factor.
  static Estimate of(const Bounded& x);
};

Estimate operator-(Estimate x);
Estimate operator+(const Estimate& a, const Estimate& b);
Estimate operator*(const Estimate& a, const Estimate& b);
inline Estimate operator-(const Estimate& a, const Estimate& b) { return a + -b; }

// The operations of an update rule that are not sums or products.
class EstimateMath {
 public:
  using Number = Estimate;

  // `dtype` is that of the state. A library may keep its settings in `setting_format`.
  EstimateMath(DType dtype, const Arithmetic& declared, const FloatFormat& setting_format);

  Estimate operand(double value) const;

  // The bound of a result, once it is stored in the dtype.
  Bounded result(const Estimate& x) const { return real_.store(settled(x)); }

  // A hyperparameter, which may have been rounded on its way.
  Estimate setting(double value) const;
  Estimate power(double base, int64_t exponent) const;  // The base is in [0, 1].

  // As one factor: nobody expands (1 - β)·x.
  Estimate one_minus(const Estimate& x) const;

  // An intermediate that may have been kept wide, or stored in the dtype and read again.
  Estimate reread(Estimate x) const;

  // A product that a library may skip when the factor is zero, even if x is not finite.
  static Estimate scaled(const Estimate& factor, const Estimate& x);

  // x - share·x, also as (1 - share)·x with that factor worked out among the settings.
  Estimate less_share(const Estimate& x, const Estimate& share) const;

  // inertia·old + (1 - inertia)·sample, also as old + (1 - inertia)·(sample - old).
  Estimate blend(const Estimate& inertia, const Estimate& old, const Estimate& sample) const;

  // Also as a product with the reciprocal.
  Estimate divide(const Estimate& a, const Estimate& b) const;
  Estimate ratio_or_one(const Estimate& a, const Estimate& b) const;

  // Of what no rounding can make negative, and of what one can.
  Estimate root(const Estimate& x) const;
  Estimate root_of_difference(const Estimate& x) const;

  Estimate norm(std::span<const Estimate> elements) const;
  Estimate maximum(const Estimate& x, const Estimate& limit) const;
  Estimate sign(const Estimate& x) const;

  // Moves x toward zero, and not past it.
  Estimate soft_threshold(const Estimate& x, const Estimate& by) const;

  // In every correct evaluation.
  static bool is_zero(const Estimate& x) {
    return x.terms == 0 && x.certainty == Certainty::specified;
  }

 private:
  Bounded settled(const Estimate& x) const;

  // `low` and `high` are the function's values at the ends of the operand's radius.
  Estimate approximate(double value, double low, double high, Certainty certainty) const;

  RealMath real_;
  FloatFormat stored_;
  FloatFormat settings_;
  double underflow_;  // What one operation can lose to it.
};

}  // namespace tensorvet
