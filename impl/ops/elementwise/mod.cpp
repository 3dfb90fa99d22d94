#include <cmath>

#include "ops/core/backward.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

constexpr int64_t kOpsetOfFlooredFloats = 28;

// With the sign of the dividend, as in C, or else with that of the divisor. The first is exact.
Bounded remainder_of(const RealMath& math, const Bounded& a, const Bounded& b, bool like_c) {
  const Bounded rest{std::fmod(a.value, b.value), 0, loosest(a.certainty, b.certainty)};
  if (a.radius > 0 || b.radius > 0) return Bounded::undetermined(rest.value);
  return like_c || rest.value == 0 || (rest.value < 0) == (b.value < 0) ? rest : math.add(rest, b);
}

template <class T>
Whole<T> remainder_of(const WholeMath<T>& /*math*/, Whole<T> a, Whole<T> b, bool like_c) {
  if (b.value == 0) fail("an integer divisor must not be 0");
  T value = std::is_signed_v<T> && b.value == static_cast<T>(-1) ? 0 : a.value % b.value;
  if (!like_c && value != 0 && (value < T{0}) != (b.value < T{0})) value += b.value;
  return {value, loosest(a.certainty, b.certainty)};
}

void draw_mod(Draw& draw) {
  draw_division(draw);
  if (is_float(draw.dtype()) && !draw.takes_form("floored floats", kOpsetOfFlooredFloats)) {
    draw.set("fmod", 1);
  } else {
    draw.flag("fmod", false);
  }
}

void evaluate_mod(const Evaluation& in) {
  const bool like_c = in.attributes.flag("fmod");
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    auto results = broadcast_input<typename Math::Number>(in, 0);
    const auto divisors = broadcast_input<typename Math::Number>(in, 1);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] =
          math.store(remainder_of(math, math.load(results[i]), math.load(divisors[i]), like_c));
    }
    return results;
  });
}

void gradient_of_mod(Backward& g) {
  const Term quotient = g[0] / g[1];
  g.give(0, g.head());
  g.give(1, g.attributes().flag("fmod")
                ? -g.head() * quotient.then("Sign") * quotient.then("Abs").then("Floor")
                : -g.head() * quotient.then("Floor"));
}

}  // namespace

Operator mod() {
  Operator op = elementwise_operator("Mod", kNumbers, {{"a"}, {"b"}}, draw_mod, evaluate_mod);
  op.attributes = {flag_spec("fmod", false)};
  op.call_since = [](const Inference& in) {
    return is_float(in[0].dtype) && !in.attributes.flag("fmod") ? kOpsetOfFlooredFloats : 0;
  };
  op.gradient = gradient_of_mod;
  op.breaches = {breach::no_broadcast(1, 0),
                 breach::first_element(1, 0, "divisor must not be").when(has_results)};
  return op;
}

}  // namespace tensorvet::ops
