#include <cmath>

#include "ops/core/backward.hpp"
#include "ops/core/order.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

void draw_clip(Draw& draw) {
  draw_unary(draw);
  const size_t given = draw.choices().weighted("bounds", {6, 2, 2, 1});
  const bool has_min = given == 0 || given == 1;
  if (has_min) draw.scalar();
  if (given == 2) draw.omit();
  if (given == 0 || given == 2) draw.scalar();
}

void evaluate_clip(const Evaluation& in) {
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    using Number = typename Math::Number;
    const Number low = in.has(1) ? math.load(in[1].as<Number>().front()) : math.lowest();
    const Number high = in.has(2) ? math.load(in[2].as<Number>().front()) : math.highest();
    auto elements = in[0].as<Number>();
    for (Number& x : elements) {
      x = math.store(clipped(math, math.load(x), low, high));
      // The text makes an omitted bound the largest finite number. Its function has no bound.
      if (std::isinf(x.value) && !in.has(x.value < 0 ? 1 : 2)) {
        x.certainty = loosest(x.certainty, Certainty::conventional);
        if constexpr (std::is_same_v<Number, Bounded>) {
          const double largest = std::copysign(float_format(in[0].dtype).largest(), x.value);
          x.value = in.reading().after(3).pick({x.value, largest});
        }
      }
    }
    return elements;
  });
}

// As min(max(x, low), high).
void gradient_of_clip(Backward& g) {
  const auto beats = [](Term a, Term b) {
    return pick(a > b, like(a, 1), share_of(is_equal(a, b), like(a, 2)));
  };
  const Term raised = g.has(1) ? g[0].then("Max", {g[1]}) : g[0];
  const Term through = g.has(2) ? g.head() * beats(g[2], raised) : g.head();
  g.give(0, g.has(1) ? through * beats(g[0], g[1]) : through);
  if (g.has(1)) g.give(1, through * beats(g[1], g[0]));
  if (g.has(2)) g.give(2, g.head() * beats(raised, g[2]));
  g.conserve({0, 1, 2});
}

}  // namespace

Operator clip() {
  const auto bound = [](std::string_view name) {
    return Operand{.name = name, .arity = Operand::Arity::optional, .is_scalar = true};
  };
  Operator op = elementwise_operator("Clip", kNumbers, {{"x"}, bound("min"), bound("max")},
                                     draw_clip, evaluate_clip);
  op.infer = [](const Inference& in) -> std::vector<TensorType> {
    return {{in[0].dtype, in[0].shape}};
  };
  op.gradient = gradient_of_clip;
  return op;
}

}  // namespace tensorvet::ops
