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
