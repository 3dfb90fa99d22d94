#include <functional>

#include "ops/core/order.hpp"
#include "ops/elementwise/elementwise.hpp"

// The elementwise operators that give bool.

namespace tensorvet::ops {
namespace {

template <class Holds>
void evaluate_relation(const Evaluation& in) {
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    const auto left = broadcast_input<typename Math::Number>(in, 0);
    const auto right = broadcast_input<typename Math::Number>(in, 1);
    std::vector<Unsigned> results(left.size());
    for (size_t i = 0; i < left.size(); ++i) {
      const auto a = math.load(left[i]);
      const auto b = math.load(right[i]);
      results[i] = {Holds{}(a.value, b.value), may_compare_otherwise(a, b)
                                                   ? Certainty::undetermined
                                                   : loosest(a.certainty, b.certainty)};
    }
    return results;
  });
}

template <class Holds>
void test_reals(const Evaluation& in, Holds holds) {
  std::vector<Unsigned> results;
  for (const Bounded& x : in[0].as<Bounded>()) results.push_back({holds(x.value), x.certainty});
  in.output().elements = std::move(results);
}

// Most tensors have no NaN or infinity, and an answer of all false would then pass.
void draw_with_special_values(Draw& draw) {
  const Tensor& x = draw.data(draw.shape()).tensor;
  if (x.size() == 0 || draw.style().values != Values::any ||
      !draw.choices().chance("special values", 60))
    return;
  std::vector<uint64_t> bits = x.bits();
  const std::vector<uint64_t> kinds = draw.choices().many("special value", bits.size(), 5);
  for (size_t i = 0; i < bits.size(); ++i) {
    if (kinds[i] > 2)
      bits[i] = float_format(x.dtype()).encode(std::array{kNaN, HUGE_VAL, -HUGE_VAL}[kinds[i] - 3]);
  }
  x.assign(bits);
}

Operator giving_bool(Operator op) {
  op.infer = [](const Inference& in) -> std::vector<TensorType> {
    return {{DType::boolean, infer_broadcast(in).front().shape}};
  };
  return op;
}

// Random operands are seldom equal, and that is where these go wrong.
void draw_relation(Draw& draw) {
  Dims joint = draw.shape();
  const std::vector<uint64_t> left = draw.data(joint).tensor.bits();
  const Tensor& second = draw.data(draw.partner(joint)).tensor;
  if (!draw.choices().chance("shared values", 40)) return;
  std::vector<uint64_t> right = second.bits();
  for (size_t i = 0; i < right.size() && !left.empty(); i += 2) right[i] = left[i % left.size()];
  second.assign(right);
}

template <class Holds>
Operator relation(std::string_view name, DTypeSet dtypes) {
  return giving_bool(
      elementwise_operator(name, dtypes, {{"a"}, {"b"}}, draw_relation, evaluate_relation<Holds>));
}

constexpr DTypeSet kBool{DType::boolean};

}  // namespace

Operator equal() { return relation<std::equal_to<>>("Equal", kCommonDTypes); }
Operator less() { return relation<std::less<>>("Less", kNumbers); }
Operator less_or_equal() { return relation<std::less_equal<>>("LessOrEqual", kNumbers); }
Operator greater() { return relation<std::greater<>>("Greater", kNumbers); }
Operator greater_or_equal() { return relation<std::greater_equal<>>("GreaterOrEqual", kNumbers); }
Operator logical_and() { return relation<std::logical_and<>>("And", kBool); }
Operator logical_or() { return relation<std::logical_or<>>("Or", kBool); }
Operator logical_xor() { return relation<std::not_equal_to<>>("Xor", kBool); }

Operator logical_not() {
  return elementwise_operator("Not", kBool, {{"x"}}, draw_unary, [](const Evaluation& in) {
    std::vector<Unsigned> elements = in[0].as<Unsigned>();
    for (Unsigned& x : elements) x.value ^= 1;
    in.output().elements = std::move(elements);
  });
}

Operator is_nan() {
  return giving_bool(elementwise_operator(
      "IsNaN", kFloats, {{"x"}}, draw_with_special_values,
      [](const Evaluation& in) { test_reals(in, [](double x) { return std::isnan(x); }); }));
}

Operator is_inf() {
  const auto draw = [](Draw& call) {
    draw_with_special_values(call);
    call.flag("detect_negative", true);
    call.flag("detect_positive", true);
  };
  Operator op =
      giving_bool(elementwise_operator("IsInf", kFloats, {{"x"}}, draw, [](const Evaluation& in) {
        const bool negative = in.attributes.flag("detect_negative");
        const bool positive = in.attributes.flag("detect_positive");
        test_reals(in, [&](double x) { return std::isinf(x) && (x < 0 ? negative : positive); });
      }));
  op.attributes = {flag_spec("detect_negative", true), flag_spec("detect_positive", true)};
  return op;
}

}  // namespace tensorvet::ops
