#include "ops/elementwise.hpp"

namespace tensorvet::ops {
namespace {

template <bool kMean>
void evaluate_sum(const Evaluation& in) {
  const RealMath math(in[0].dtype, in.arithmetic);
  std::vector<RealMath::Sum> sums(element_count(in.output().dims), RealMath::Sum(math));
  for (size_t input = 0; input < in.inputs.size(); ++input) {
    const auto terms = broadcast_input<Bounded>(in, input);
    for (size_t i = 0; i < sums.size(); ++i) sums[i].add(math.load(terms[i]));
  }
  std::vector<Bounded> results(sums.size());
  for (size_t i = 0; i < sums.size(); ++i)
    results[i] = math.store(kMean ? sums[i].mean() : sums[i].total());
  in.output().elements = std::move(results);
}

const Operand kAnyCount{.name = "x", .arity = Operand::Arity::variadic};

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
      "Div", [](const auto& math, auto a, auto b) { return math.divide(a, b); }, draw_division);
}

Operator max() {
  return extremum_operator("Max",
                           [](const auto& math, auto a, auto b) { return math.maximum(a, b); });
}

Operator min() {
  return extremum_operator("Min",
                           [](const auto& math, auto a, auto b) { return math.minimum(a, b); });
}

Operator sum() {
  return elementwise_operator("Sum", kFloats, {kAnyCount}, draw_variadic, evaluate_sum<false>);
}

Operator mean() {
  return elementwise_operator("Mean", kFloats, {kAnyCount}, draw_variadic, evaluate_sum<true>);
}

Operator neg() {
  return unary_operator("Neg", kFloats | kSignedIntegers,
                        [](const auto& math, auto x) { return math.negate(x); });
}

Operator abs() {
  return unary_operator("Abs", kNumbers, [](const auto& math, auto x) { return math.absolute(x); });
}

}  // namespace tensorvet::ops
