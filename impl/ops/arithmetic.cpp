#include <algorithm>

#include "ops/elementwise.hpp"

namespace tensorvet::ops {
namespace {

void draw_div(Draw& draw) {
  Dims joint = draw.shape();
  draw.data(joint);
  DrawnInput& divisor = draw.data(draw.partner(joint));
  if (is_float(draw.dtype())) return;
  std::vector<uint64_t> values = divisor.tensor.bits();
  std::ranges::replace(values, 0, 1);
  divisor.tensor.assign(values);
  divisor.any_values = false;
}

}  // namespace

Operator add() {
  return binary_operator("Add", [](const auto& math, auto a, auto b) { return math.add(a, b); });
}

Operator sub() {
  return binary_operator("Sub",
                         [](const auto& math, auto a, auto b) { return math.subtract(a, b); });
}

Operator mul() {
  return binary_operator("Mul",
                         [](const auto& math, auto a, auto b) { return math.multiply(a, b); });
}

Operator div() {
  return binary_operator(
      "Div", [](const auto& math, auto a, auto b) { return math.divide(a, b); }, draw_div);
}

Operator max() {
  return extremum_operator("Max",
                           [](const auto& math, auto a, auto b) { return math.maximum(a, b); });
}

Operator min() {
  return extremum_operator("Min",
                           [](const auto& math, auto a, auto b) { return math.minimum(a, b); });
}

Operator neg() {
  return unary_operator("Neg", kFloats | kSignedIntegers,
                        [](const auto& math, auto x) { return math.negate(x); });
}

Operator abs() {
  return unary_operator("Abs", kNumbers, [](const auto& math, auto x) { return math.absolute(x); });
}

}  // namespace tensorvet::ops
