#include <cmath>

#include "ops/elementwise.hpp"

namespace tensorvet::ops {
namespace {

// Neither branch can overflow.
double logistic(double x) {
  return x >= 0 ? 1 / (1 + std::exp(-x)) : std::exp(x) / (1 + std::exp(x));
}

}  // namespace

Operator relu() {
  return unary_operator("Relu", kFloats | kSignedIntegers,
                        [](const auto& math, auto x) { return math.maximum(x, {}); });
}

Operator exp() {
  return real_unary_operator("Exp", [](const RealMath& math, Bounded x) {
    // Vector libraries return 0 where the result would be subnormal.
    return math.elementary([](double v) { return std::exp(v); }, x,
                           {.ulps = 4, .absolute = math.working().smallest_normal()});
  });
}

Operator sigmoid() {
  return real_unary_operator("Sigmoid", [](const RealMath& math, Bounded x) {
    // Through tanh or a rational function, the error is a fraction of 1 and not of the result.
    return math.elementary(logistic, x,
                           {.ulps = 4, .absolute = 4 * math.working().unit_roundoff()});
  });
}

}  // namespace tensorvet::ops
