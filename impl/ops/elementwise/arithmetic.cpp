#include "ops/core/backward.hpp"
#include "ops/elementwise/elementwise.hpp"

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

void gradient_of_sum(Backward& g) {
  for (size_t i = 0; i < g.inputs(); ++i) g.give(i, g.head());
}

void gradient_of_extremum(Backward& g) {
  const Term y = g.output();
  Term ties = like(y, 0);
  for (size_t i = 0; i < g.inputs(); ++i) ties = ties + is_equal(g[i], y).as(y.dtype());
  std::vector<size_t> all(g.inputs());
  for (size_t i = 0; i < g.inputs(); ++i) {
    g.give(i, g.head() * share_of(is_equal(g[i], y), ties));
    all[i] = i;
  }
  g.conserve(all);
}

}  // namespace

Operator add() {
  return binary_operator("Add", [](const auto& math, auto a, auto b) { return math.add(a, b); })
      .with(gradient_of_sum);
}

Operator sub() {
  return binary_operator("Sub",
                         [](const auto& math, auto a, auto b) { return math.subtract(a, b); })
      .with([](Backward& g) {
        g.give(0, g.head());
        g.give(1, -g.head());
      });
}

Operator mul() {
  return binary_operator("Mul",
                         [](const auto& math, auto a, auto b) { return math.multiply(a, b); })
      .with([](Backward& g) {
        g.give(0, g.head() * g[1]);
        g.give(1, g.head() * g[0]);
      });
}

Operator div() {
  return binary_operator(
             "Div", [](const auto& math, auto a, auto b) { return math.divide(a, b); },
             draw_division)
      .with([](Backward& g) {
        g.give(0, g.head() / g[1]);
        g.give(1, -g.head() * g.output() / g[1]);
      })
      .with(std::vector{breach::no_broadcast(1, 0),
                        breach::first_element(1, 0, "divisor must not be").when(has_results)});
}

Operator max() {
  return extremum_operator("Max",
                           [](const auto& math, auto a, auto b) { return math.maximum(a, b); })
      .with(gradient_of_extremum);
}

Operator min() {
  return extremum_operator("Min",
                           [](const auto& math, auto a, auto b) { return math.minimum(a, b); })
      .with(gradient_of_extremum);
}

Operator sum() {
  return elementwise_operator("Sum", kFloats, {kAnyCount}, draw_variadic, evaluate_sum<false>)
      .with(gradient_of_sum);
}

Operator mean() {
  return elementwise_operator("Mean", kFloats, {kAnyCount}, draw_variadic, evaluate_sum<true>)
      .with([](Backward& g) {
        for (size_t i = 0; i < g.inputs(); ++i)
          g.give(i, g.head() / static_cast<double>(g.inputs()));
      });
}

Operator neg() {
  return unary_operator("Neg", kFloats | kSignedIntegers,
                        [](const auto& math, auto x) { return math.negate(x); })
      .with([](Backward& g) { g.give(0, -g.head()); });
}

Operator abs() {
  return unary_operator("Abs", kNumbers, [](const auto& math, auto x) { return math.absolute(x); })
      .with([](Backward& g) { g.give(0, g.head() * kinked(g[0], 0, -1, 1)); });
}

}  // namespace tensorvet::ops
