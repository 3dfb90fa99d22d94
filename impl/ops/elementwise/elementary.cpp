#include <cmath>
#include <numbers>

#include "ops/core/backward.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

// Reducing the argument leaves an error that is a fraction of 1, which shows near a zero.
Bounded wave(const RealMath& math, double value, const Bounded& x) {
  const double u = math.working().unit_roundoff();
  // CUDA documents 2^-21.19 up to π. Beyond, the scaling by 1/2π adds its own rounding.
  const double if_fast =
      4.2e-7 +
      (std::abs(x.value) > std::numbers::pi ? 4 * kFloat32.unit_roundoff() * std::abs(x.value) : 0);
  return math.smooth(value, x, 1,
                     {4, std::abs(x.value) > 1 ? u : math.working().smallest_normal(), if_fast});
}

Bounded exponential(const RealMath& math, const Bounded& x) {
  const double highest = x.value + x.radius;
  const double if_fast =
      1.173 * std::abs(x.value) * kFloat32.ulp(std::exp(std::min(highest, 89.0)));
  // Vector libraries return 0 where the result would be subnormal.
  return math.elementary(
      [](double v) { return std::exp(v); }, x,
      {4, math.working().smallest_normal(), std::isfinite(x.value) ? if_fast : 0});
}

// Over all of its domain, it only rises or only falls.
template <double (*kFunction)(double)>
Operator monotonic(std::string_view name, void (*gradient)(Backward&),
                   void (*draw)(Draw&) = draw_unary) {
  const auto function = [](const RealMath& math, const Bounded& x) {
    // Some evaluations lie outside its domain, and some inside.
    if (std::isnan(kFunction(x.value - x.radius)) != std::isnan(kFunction(x.value + x.radius)))
      return Bounded::undetermined(kFunction(x.value));
    return math.elementary(kFunction, x, {8, math.working().smallest_normal()});
  };
  return elementwise_operator(name, kFloats, {{"x"}}, draw, evaluate_real_unary<decltype(function)>)
      .with(gradient);
}

// Few of the usual values lie in so small a domain.
template <int kLow, int kHigh>
void draw_mostly_between(Draw& draw) {
  if (draw.is_large() || draw.choices().chance("any values", 35)) return draw_unary(draw);
  draw.spread(draw.dtype(), draw.shape(), kHigh, kLow, 1 << 20);
  draw.input_at(-1).any_values = true;
}

Term one_less_square(Term x) { return 1 - x * x; }

// Libraries make these of exp(x) / 2, which overflows a little earlier.
Bounded hyperbolic(const RealMath& math, double value, const Bounded& x) {
  const double steepest = std::cosh(std::abs(x.value) + x.radius);
  if (std::isfinite(x.value) && !(4 * steepest < math.working().largest()) &&
      !(std::cosh(std::abs(x.value) - x.radius) > 2 * math.working().largest()))
    return Bounded::undetermined(value);
  return math.smooth(value, x, steepest, {8, math.working().smallest_normal()});
}

}  // namespace

Operator exp() {
  return real_unary_operator("Exp",
                             [](const RealMath& math, Bounded x) { return exponential(math, x); })
      .with([](Backward& g) { g.give(0, g.head() * g.output()); });
}

Operator log() {
  return real_unary_operator("Log",
                             [](const RealMath& math, Bounded x) {
                               if (x.straddles_zero()) return Bounded::undetermined(NAN);
                               return math.elementary([](double v) { return std::log(v); }, x,
                                                      {4, 0, kErrorOfFastLog});
                             })
      .with([](Backward& g) { g.give(0, g.head() / g[0].then("Relu")); });
}

Operator sqrt() {
  return real_unary_operator("Sqrt",
                             [](const RealMath& math, Bounded x) { return math.square_root(x); })
      .with([](Backward& g) { g.give(0, g.head() / (2 * g.output())); });
}

Operator reciprocal() {
  return real_unary_operator(
             "Reciprocal",
             [](const RealMath& math, Bounded x) { return math.divide(Bounded::exactly(1), x); })
      .with([](Backward& g) { g.give(0, -g.head() * g.output() * g.output()); });
}

Operator sin() {
  return real_unary_operator("Sin", [](const RealMath& math,
                                       Bounded x) { return wave(math, std::sin(x.value), x); })
      .with([](Backward& g) { g.give(0, g.head() * g[0].then("Cos")); });
}

Operator cos() {
  return real_unary_operator("Cos", [](const RealMath& math,
                                       Bounded x) { return wave(math, std::cos(x.value), x); })
      .with([](Backward& g) { g.give(0, -g.head() * g[0].then("Sin")); });
}

Operator tan() {
  return real_unary_operator("Tan",
                             [](const RealMath& math, const Bounded& x) {
                               return math.divide(wave(math, std::sin(x.value), x),
                                                  wave(math, std::cos(x.value), x));
                             })
      .with([](Backward& g) { g.give(0, g.head() * (1 + g.output() * g.output())); });
}

Operator asin() {
  return monotonic<std::asin>(
      "Asin", [](Backward& g) { g.give(0, g.head() / one_less_square(g[0]).then("Sqrt")); },
      draw_mostly_between<-1, 1>);
}

Operator acos() {
  return monotonic<std::acos>(
      "Acos", [](Backward& g) { g.give(0, -g.head() / one_less_square(g[0]).then("Sqrt")); },
      draw_mostly_between<-1, 1>);
}

Operator atan() {
  return monotonic<std::atan>("Atan", [](Backward& g) { g.give(0, g.head() / (1 + g[0] * g[0])); });
}

Operator asinh() {
  return monotonic<std::asinh>(
      "Asinh", [](Backward& g) { g.give(0, g.head() / (1 + g[0] * g[0]).then("Sqrt")); });
}

Operator acosh() {
  return monotonic<std::acosh>(
      "Acosh", [](Backward& g) { g.give(0, g.head() / ((g[0] - 1) * (g[0] + 1)).then("Sqrt")); },
      draw_mostly_between<1, 20>);
}

Operator atanh() {
  return monotonic<std::atanh>(
      "Atanh", [](Backward& g) { g.give(0, g.head() / one_less_square(g[0]).then("Relu")); },
      draw_mostly_between<-1, 1>);
}

Operator expm1() {
  return monotonic<std::expm1>("Expm1",
                               [](Backward& g) { g.give(0, g.head() * (g.output() + 1)); });
}

Operator log1p() {
  return monotonic<std::log1p>("Log1p",
                               [](Backward& g) { g.give(0, g.head() / (1 + g[0]).then("Relu")); });
}

Operator sinh() {
  return real_unary_operator("Sinh",
                             [](const RealMath& math, const Bounded& x) {
                               return hyperbolic(math, std::sinh(x.value), x);
                             })
      .with([](Backward& g) { g.give(0, g.head() * g[0].then("Cosh")); });
}

Operator cosh() {
  return real_unary_operator("Cosh",
                             [](const RealMath& math, const Bounded& x) {
                               return hyperbolic(math, std::cosh(x.value), x);
                             })
      .with([](Backward& g) { g.give(0, g.head() * g[0].then("Sinh")); });
}

Operator tanh() {
  return real_unary_operator(
             "Tanh",
             [](const RealMath& math, Bounded x) {
               return math.elementary(
                   [](double v) { return std::tanh(v); }, x,
                   {8, math.working().smallest_normal(),
                    kErrorOfFastTanh * std::min(std::abs(x.value) + x.radius, 1.0)});
             })
      .with([](Backward& g) { g.give(0, g.head() * (1 - g.output() * g.output())); });
}

Operator erf() {
  return elementwise_operator(
             "Erf", kFloats, {{"x"}}, draw_unary,
             [](const Evaluation& in) {
               map_reals(in, [&](const RealMath& math, const Bounded& x) {
                 // Kernels for float16 use a short formula whose error is a fraction of 1.
                 const double absolute =
                     in[0].dtype == DType::float16 ? 8 * kFloat32.unit_roundoff() : 0;
                 return math.elementary([](double v) { return std::erf(v); }, x,
                                        {4, absolute + math.working().smallest_normal()});
               });
             })
      .with([](Backward& g) {
        g.give(0, g.head() * (2 * std::numbers::inv_sqrtpi) * (-g[0] * g[0]).then("Exp"));
      });
}

}  // namespace tensorvet::ops
