#include <cmath>

#include "ops/elementwise/elementwise.hpp"

// Functions that rise in jumps.

namespace tensorvet::ops {
namespace {

Bounded stepped(double (*function)(double), const Bounded& x) {
  const double value = function(x.value);
  if (x.radius > 0 && function(x.value - x.radius) != function(x.value + x.radius)) {
    const double reach =
        std::max(value - function(x.value - x.radius), function(x.value + x.radius) - value);
    return std::isfinite(reach) ? Bounded{value, reach, x.certainty} : Bounded::undetermined(value);
  }
  return {value, 0, x.certainty, loosest(x.sign_of_zero, Certainty::conventional)};
}

Bounded sign_of(const Bounded& x, Reading reading) {
  if (std::isnan(x.value))
    return {reading.pick({kNaN, 0.0}), 0, loosest(x.certainty, Certainty::conventional)};
  const Bounded sign = stepped([](double v) { return v > 0 ? 1.0 : v < 0 ? -1.0 : 0.0; }, x);
  return {sign.value, sign.radius, sign.certainty};
}

template <class T>
Whole<T> sign_of(Whole<T> x, Reading /*reading*/) {
  return {x.value > T{0} ? T{1} : x.value == 0 ? T{0} : static_cast<T>(-1), x.certainty};
}

}  // namespace

Operator sign() {
  return unary_operator("Sign", kNumbers,
                        [](const auto& math, auto x) { return sign_of(x, math.reading()); });
}

Operator ceil() {
  return real_unary_operator("Ceil", [](const RealMath&, Bounded x) {
    return stepped([](double v) { return std::ceil(v); }, x);
  });
}

Operator floor() {
  return real_unary_operator("Floor", [](const RealMath&, Bounded x) {
    return stepped([](double v) { return std::floor(v); }, x);
  });
}

// Halves go to the even neighbour.
Operator round() {
  return real_unary_operator("Round", [](const RealMath&, Bounded x) {
    return stepped([](double v) { return std::nearbyint(v); }, x);
  });
}

}  // namespace tensorvet::ops
