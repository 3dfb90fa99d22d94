#pragma once

#include <cmath>
#include <span>

namespace tensorvet {

// The arithmetic that an updater runs its rule in: plain float or double. EstimateMath says what
// each operation means.
template <class Real>
struct MachineMath {
  using Number = Real;

  static Real operand(double value) { return static_cast<Real>(value); }
  static Real setting(double value) { return static_cast<Real>(value); }
  static Real power(double base, int64_t exponent) { return setting(std::pow(base, exponent)); }
  static Real one_minus(Real x) { return 1 - x; }
  static Real reread(Real x) { return x; }

  static Real scaled(Real factor, Real x) { return factor == 0 ? 0 : factor * x; }
  static Real less_share(Real x, Real share) { return x - scaled(share, x); }
  static Real blend(Real inertia, Real old, Real sample) {
    return inertia * old + (1 - inertia) * sample;
  }

  static Real divide(Real a, Real b) { return a / b; }
  static Real ratio_or_one(Real a, Real b) { return a == 0 || b == 0 ? 1 : a / b; }
  static Real root(Real x) { return std::sqrt(x); }
  static Real root_of_difference(Real x) { return std::sqrt(x); }

  static Real norm(std::span<const Real> elements) {
    Real sum = 0;
    for (const Real x : elements) sum += x * x;
    return std::sqrt(sum);
  }

  static Real maximum(Real x, Real limit) { return x < limit ? limit : x; }
  static Real sign(Real x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }
  static Real soft_threshold(Real x, Real by) {
    return std::abs(x) <= by ? 0 : x - std::copysign(by, x);
  }
  static bool is_zero(Real x) { return x == 0; }
};

}  // namespace tensorvet
