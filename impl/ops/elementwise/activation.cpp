#include <cmath>
#include <numbers>

#include "ops/core/backward.hpp"
#include "ops/core/order.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

// Neither branch can overflow.
double logistic(double x) {
  return x >= 0 ? 1 / (1 + std::exp(-x)) : std::exp(x) / (1 + std::exp(x));
}

double soft_plus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

// x where it is not negative, and slope·x where it is.
Bounded leaky(const RealMath& math, Bounded x, const Bounded& slope) {
  x.sign_of_zero = Certainty::undetermined;
  if (!(x.value - x.radius < 0)) return x;
  Bounded below = math.multiply(slope, x);
  if (!x.straddles_zero()) return below;
  if (!std::isfinite(below.value)) return Bounded::undetermined(x.value);
  below.radius += std::abs(below.value) + std::abs(x.value) + x.radius;
  return below;
}

template <class T>
Whole<T> leaky(const WholeMath<T>& math, Whole<T> x, Whole<T> slope) {
  return x.value < T{0} ? math.multiply(slope, x) : x;
}

void evaluate_prelu(const Evaluation& in) {
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    auto elements = in[0].as<typename Math::Number>();
    const auto slopes = broadcast_input<typename Math::Number>(in, 1);
    for (size_t i = 0; i < elements.size(); ++i) {
      elements[i] = math.store(leaky(math, math.load(elements[i]), math.load(slopes[i])));
    }
    return elements;
  });
}

void evaluate_elu(const Evaluation& in) {
  const Bounded alpha = in.real_attribute("alpha");
  map_reals(in, [&](const RealMath& math, const Bounded& x) {
    if (!(x.value - x.radius < 0)) return Bounded{x.value, x.radius, x.certainty};
    // The specification's own exp(x) - 1 is good only to a fraction of 1.
    const double scale = std::abs(alpha.value);
    const double below = std::expm1(std::min(x.value, 0.0));
    const double absolute = 8 * math.working().unit_roundoff() * scale - below * alpha.radius;
    return math.smooth(x.value < 0 ? alpha.value * below : x.value, x, std::max(scale, 1.0),
                       {4, absolute});
  });
}

void evaluate_hard_sigmoid(const Evaluation& in) {
  map_reals(in, [&, alpha = in.real_attribute("alpha"), beta = in.real_attribute("beta")](
                    const RealMath& math, const Bounded& x) {
    RealMath::Sum line(math);
    line.add_product(alpha, x);
    line.add(beta);
    return clipped(math, line.total(), {}, {1});
  });
}

// The specification's own functions hold 1/6 and 2/π as float32, whatever the dtype.
double roundoff_of_constants(const RealMath& math) {
  return std::max(math.working().unit_roundoff(), kFloat32.unit_roundoff());
}

// x times a gate that rises from 0 to 1. `most` is the gate's largest value before its last
// scaling.
Bounded gated(const RealMath& math, const Bounded& x, double gate, double most,
              ErrorBudget budget) {
  // The formulas give -inf times 0, and the limit is 0.
  if (x.value == -HUGE_VAL)
    return {math.reading().pick({kNaN, 0.0}), 0, loosest(x.certainty, Certainty::conventional)};
  if (std::isfinite(x.value) && x.value > math.working().largest() / most)
    return Bounded::undetermined(x.value);
  Bounded result = math.smooth(x.value * gate, x, 1.5, budget);
  // The fast forms approximate the gate to within a hundredth, however near it is to 0.
  result.scale = static_cast<float>(std::min<double>(std::abs(x.value), FLT_MAX));
  return result;
}

void evaluate_gelu(const Evaluation& in) {
  const bool by_tanh = in.attributes.get<std::string>("approximate") == "tanh";
  map_reals(in, [&](const RealMath& math, const Bounded& x) {
    using namespace std::numbers;
    const double v = x.value;
    const double gate = by_tanh ? logistic(2 * sqrt2 * inv_sqrtpi * (v + 0.044715 * v * v * v))
                                : std::erfc(-v / sqrt2) / 2;
    const double u = by_tanh ? roundoff_of_constants(math) : math.working().unit_roundoff();
    return gated(math, x, gate, 2,
                 {4, 8 * u * std::abs(v) + math.working().smallest_normal(),
                  by_tanh ? kErrorOfFastTanh * std::abs(v) / 2 : 0});
  });
}

Operator with_attributes(std::string_view name, std::vector<AttributeSpec> attributes,
                         void (*draw)(Draw&), void (*evaluate)(const Evaluation&)) {
  Operator op = elementwise_operator(name, kFloats, {{"x"}}, draw, evaluate);
  op.attributes = std::move(attributes);
  return op;
}

void draw_with_alpha(Draw& draw) {
  draw_unary(draw);
  draw.real("alpha", {0.5, 2, 0.1, -1});
}

void gradient_of_elu(Backward& g) {
  // Libraries take the slope below zero as y + alpha, which cancels.
  g.give(0, g.head() * kinked(g[0], 0, g.output() + g.attribute("alpha"), 1));
}

void gradient_of_hard_sigmoid(Backward& g) {
  const Term line = g.attribute("alpha") * g[0] + g.attribute("beta");
  g.give(0, g.head() * g.attribute("alpha") * kinked(line, 0, 0, kinked(line, 1, 1, 0)));
}

void gradient_of_gelu(Backward& g) {
  using namespace std::numbers;
  const Term x = g[0];
  if (g.attributes().get<std::string>("approximate") == "none") {
    const Term density = (-0.5 * x * x).then("Exp") * (inv_sqrtpi / sqrt2);
    g.give(0, g.head() * (0.5 * (1 + (x / sqrt2).then("Erf")) + x * density));
    return;
  }
  const Term scale = g.number(sqrt2 * inv_sqrtpi, x.dtype(), kFloat32.unit_roundoff());
  const Term cubic = g.number(0.044715, x.dtype(), 0.05 * kFloat32.unit_roundoff()) * x * x;
  const Term t = (scale * x * (1 + cubic)).then("Tanh");
  g.give(0, g.head() * 0.5 * (1 + t + x * (1 - t * t) * scale * (1 + 3 * cubic)));
}

}  // namespace

Operator relu() {
  return unary_operator("Relu", kFloats | kSignedIntegers,
                        [](const auto& math, auto x) { return math.maximum(x, {}); })
      .with([](Backward& g) { g.give(0, g.head() * kinked(g[0], 0, 0, 1)); });
}

Operator sigmoid() {
  return real_unary_operator("Sigmoid",
                             [](const RealMath& math, Bounded x) {
                               // Through tanh or a rational function, the error is a fraction of 1
                               // and not of the result.
                               return math.elementary(
                                   logistic, x,
                                   {.ulps = 4, .absolute = 4 * math.working().unit_roundoff()});
                             })
      .with([](Backward& g) { g.give(0, g.head() * g.output() * (1 - g.output())); });
}

Operator softplus() {
  return real_unary_operator("Softplus",
                             [](const RealMath& math, Bounded x) {
                               return math.elementary(
                                   soft_plus, x,
                                   {8, math.working().smallest_normal(), kErrorOfFastLog});
                             })
      .with([](Backward& g) { g.give(0, g.head() * g[0].then("Sigmoid")); });
}

Operator leaky_relu() {
  return with_attributes("LeakyRelu", {real_spec("alpha", 0.01F)}, draw_with_alpha,
                         [](const Evaluation& in) {
                           map_reals(in, [alpha = in.real_attribute("alpha")](const RealMath& math,
                                                                              const Bounded& x) {
                             return leaky(math, x, alpha);
                           });
                         })
      .with([](Backward& g) { g.give(0, g.head() * kinked(g[0], 0, g.attribute("alpha"), 1)); });
}

Operator prelu() {
  const auto draw = [](Draw& call) {
    const Dims dims = call.shape();
    call.data(dims);
    call.data(draw_narrower(call, dims));
  };
  Operator op = elementwise_operator("PRelu", kFloats | kWideIntegers, {{"x"}, {"slope"}}, draw,
                                     evaluate_prelu);
  op.infer = [](const Inference& in) -> std::vector<TensorType> {
    require_broadcast_to("slope", in[1].shape, in[0].shape);
    return {{in[0].dtype, in[0].shape}};
  };
  op.gradient = [](Backward& g) {
    g.give(0, g.head() * kinked(g[0], 0, g[1], 1));
    g.give(1, g.head() * pick(g[0] < 0, g[0], 0));
  };
  return op;
}

Operator elu() {
  return with_attributes("Elu", {real_spec("alpha", 1)}, draw_with_alpha, evaluate_elu)
      .with(gradient_of_elu);
}

Operator hard_sigmoid() {
  const auto draw = [](Draw& call) {
    draw_with_alpha(call);
    call.real("beta", {0, 0.6, -1});
  };
  return with_attributes("HardSigmoid", {real_spec("alpha", 0.2F), real_spec("beta", 0.5)}, draw,
                         evaluate_hard_sigmoid)
      .with(gradient_of_hard_sigmoid);
}

Operator hard_swish() {
  return real_unary_operator("HardSwish",
                             [](const RealMath& math, Bounded x) {
                               const double u = roundoff_of_constants(math);
                               const double absolute =
                                   std::abs(x.value) - x.radius < 4 ? 4 * u * std::abs(x.value) : 0;
                               return gated(math, x, std::clamp(x.value / 6 + 0.5, 0.0, 1.0), 6,
                                            {2, absolute});
                             })
      .with([](Backward& g) {
        const Term third = g.number(1.0 / 3, g[0].dtype(), kFloat32.unit_roundoff());
        g.give(0, g.head() * kinked(g[0], -3, 0, kinked(g[0], 3, g[0] * third + 0.5, 1)));
      });
}

Operator gelu() {
  const auto draw = [](Draw& call) {
    draw_unary(call);
    call.word("approximate", {"none", "tanh"});
  };
  return with_attributes("Gelu", {word_spec("approximate", {"none", "tanh"})}, draw, evaluate_gelu)
      .with(gradient_of_gelu);
}

}  // namespace tensorvet::ops
