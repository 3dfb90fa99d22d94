#include <algorithm>
#include <cmath>

#include "ops/core/backward.hpp"
#include "ops/draw/values.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

Bounded raised(const RealMath& math, const Bounded& x, Bounded y) {
  const double value = std::pow(x.value, y.value);
  // A library may cast the exponent to the base's format first.
  if (std::isfinite(y.value)) y.radius += std::abs(math.working().round(y.value) - y.value);
  const Certainty certainty = loosest(x.certainty, y.certainty);
  double spread = 0;
  if (x.radius > 0 || y.radius > 0) {
    if (!std::isfinite(value) || x.straddles_zero() || (y.radius > 0 && !(x.value > 0)))
      return Bounded::undetermined(value);
    for (const double base : {x.value - x.radius, x.value + x.radius}) {
      for (const double exponent : {y.value - y.radius, y.value + y.radius}) {
        spread = std::max(spread, std::abs(std::pow(base, exponent) - value));
      }
    }
  }
  // __powf is exp2(y log2 x), and the logarithm's error is partly absolute.
  const double if_fast =
      std::abs(value * y.value) * kErrorOfFastLog * (1 + std::abs(std::log(std::abs(x.value))));
  Bounded result =
      math.smooth(value, {0, spread, certainty}, 1,
                  {4, math.working().smallest_normal(), std::isfinite(if_fast) ? if_fast : 0});
  // Here C's pow has special cases, and its usual shortcuts, such as sqrt for 0.5, have others.
  const bool is_special =
      !std::isfinite(x.value) || !std::isfinite(y.value) || (x.value == 0 && y.value <= 0);
  if (!is_special) return result;
  result.certainty = loosest(result.certainty, Certainty::conventional);
  // exp(y log x) gives NaN, and a root of -0 keeps its sign.
  result.value =
      math.reading().pick({result.value, kNaN, x.value == 0 && std::isinf(value) ? -value : value});
  return result;
}

// ONNX is silent on any exponent but a whole one of 0 or more.
template <class T>
Whole<T> raised(const WholeMath<T>& math, Whole<T> x, const Bounded& y) {
  const bool is_natural = y.value >= 0 && y.value < 0x1p53 && y.value == std::trunc(y.value);
  if (y.radius > 0 || !is_natural) {
    const double value = std::pow(static_cast<double>(x.value), y.value);
    if (y.radius > 0 || !(std::abs(value) < 0x1p31)) return {0, Certainty::undetermined};
    // The exponent too may be made a whole number.
    const double cut = std::pow(static_cast<double>(x.value), std::trunc(y.value));
    // A power that is irrational may still round to a whole double, as 21^(-2^-60) does to 1. No
    // 64-bit integer above 1 has a whole root beyond the 32nd.
    const bool is_irrational = x.value > 1 && std::fmod(y.value, 1.0 / 32) != 0 && value >= 0.5;
    const double error = is_irrational ? 2 * kFloat64.ulp(value) : 0;
    const double low = y.value > 0 && is_irrational ? std::max(value - error, 1.0) : value - error;
    const double high = y.value < 0 && is_irrational ? std::min(value + error, 1.0) : value + error;
    const double whole = math.reading().pick({std::trunc(value), std::floor(low), std::ceil(high),
                                              std::abs(cut) < 0x1p31 ? cut : value});
    return {static_cast<T>(static_cast<int64_t>(whole)),
            loosest(x.certainty, y.certainty, Certainty::conventional)};
  }
  Whole<T> result{1, y.certainty};
  for (auto bits = static_cast<uint64_t>(y.value); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = math.multiply(result, x);
    x = math.multiply(x, x);
  }
  return result;
}

// Most exponents are small, and runtimes have their own code for several of those.
void draw_pow(Draw& draw) {
  Choices& choices = draw.choices();
  Dims joint = draw.shape();
  draw.data(joint);
  const DType dtype = choices.chance("exponent of another dtype", 35)
                          ? draw_dtype(choices, "exponent dtype", kNumbers)
                          : draw.dtype();
  const Tensor& exponents = draw.tensor(dtype, draw.partner(joint)).tensor;
  if (draw.style().values == Values::any && choices.chance("any exponent", 25)) return;
  constexpr std::array<double, 9> kUsual{2, 3, 1, 0, 5, -1, -2, 0.5, -0.5};
  const uint64_t last = is_float(dtype) ? 8 : is_signed_integer(dtype) ? 6 : 4;
  std::vector<uint64_t> values = choices.many("exponent", exponents.size(), last);
  for (uint64_t& each : values) {
    each = is_float(dtype) ? float_format(dtype).encode(kUsual[each])
                           : static_cast<int64_t>(kUsual[each]);
  }
  exponents.assign(values);
}

void evaluate_pow(const Evaluation& in) {
  const std::vector<Bounded> given = in.loaded(1);
  const Dims places = broadcast_offsets(in[1].dims, in.output().dims);
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    auto results = broadcast_input<typename Math::Number>(in, 0);
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = math.store(raised(math, math.load(results[i]), given[places[i]]));
    return results;
  });
}

void gradient_of_pow(Backward& g) {
  const Term x = g[0];
  const Term y = g[1].as(x.dtype());
  // y - 1 would get a radius, and a negative base has no power near a whole one.
  const Term lower =
      pick(is_equal(x, 0), pick(is_equal(y, 1), 1, pick(y > 1, 0, 1 / x)), g.output() / x);
  g.give(0, g.head() * pick(is_equal(y, 0), 0, y * lower));
  const Term logarithm = x.then("Log");
  g.give(1, g.unless_overflow(g.head() * (g.output() * logarithm), g.head() * g.output()));
}

}  // namespace

Operator pow() {
  Operator op =
      elementwise_operator("Pow", kFloats | DTypeSet{DType::int32, DType::int64},
                           {{"x"}, parameter_operand("y", kNumbers)}, draw_pow, evaluate_pow);
  op.infer = [](const Inference& in) -> std::vector<TensorType> {
    return {{in[0].dtype, broadcast(in[0].shape, in[1].shape)}};
  };
  op.gradient = gradient_of_pow;
  return op;
}

}  // namespace tensorvet::ops
