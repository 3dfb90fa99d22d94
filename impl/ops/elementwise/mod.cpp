#include <cmath>

#include "ops/core/backward.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

// Always exact.
Bounded remainder_of(const Bounded& a, const Bounded& b, bool /*like_c*/) {
  const double value = std::fmod(a.value, b.value);
  if (a.radius > 0 || b.radius > 0) return Bounded::undetermined(value);
  return {value, 0, loosest(a.certainty, b.certainty)};
}

// With the sign of the dividend, as in C, or else with that of the divisor.
template <class T>
Whole<T> remainder_of(Whole<T> a, Whole<T> b, bool like_c) {
  if (b.value == 0) fail("an integer divisor must not be 0");
  T value = std::is_signed_v<T> && b.value == static_cast<T>(-1) ? 0 : a.value % b.value;
  if (!like_c && value != 0 && (value < T{0}) != (b.value < T{0})) value += b.value;
  return {value, loosest(a.certainty, b.certainty)};
}

void draw_mod(Draw& draw) {
  draw_division(draw);
  if (is_float(draw.dtype())) {
    draw.set("fmod", 1);
  } else {
    draw.flag("fmod", false);
  }
}

std::vector<TensorType> infer_mod(const Inference& in) {
  if (!in.attributes.flag("fmod") && is_float(in[0].dtype)) {
    fail("attribute fmod must be 1 for {}, not 0", name_of(in[0].dtype));
  }
  return infer_broadcast(in);
}

void evaluate_mod(const Evaluation& in) {
  const bool like_c = in.attributes.flag("fmod");
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    auto results = broadcast_input<typename Math::Number>(in, 0);
    const auto divisors = broadcast_input<typename Math::Number>(in, 1);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = math.store(remainder_of(math.load(results[i]), math.load(divisors[i]), like_c));
    }
    return results;
  });
}

void gradient_of_mod(Backward& g) {
  const Term quotient = g[0] / g[1];
  g.give(0, g.head());
  g.give(1, -g.head() * quotient.then("Sign") * quotient.then("Abs").then("Floor"));
}

}  // namespace

Operator mod() {
  Operator op = elementwise_operator("Mod", kNumbers, {{"a"}, {"b"}}, draw_mod, evaluate_mod);
  op.attributes = {flag_spec("fmod", false)};
  op.infer = infer_mod;
  op.gradient = gradient_of_mod;
  op.breaches = {breach::no_broadcast(1, 0),
                 breach::first_element(1, 0, "divisor must not be").when(has_results),
                 breach::attribute("fmod", 0, "fmod must be 1").when([](Arguments& call) {
                   return is_float(call.input(0)->dtype());
                 })};
  return op;
}

}  // namespace tensorvet::ops
