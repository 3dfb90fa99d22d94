#include <functional>

#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

constexpr DTypeSet kIntegers = kSignedIntegers | kUnsignedIntegers;

// `combine(math, a, b)` gives each element. A lone input is both operands.
template <class Combine>
void combine_integers(const Evaluation& in, Combine combine) {
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    auto results = broadcast_input<typename Math::Number>(in, 0);
    if constexpr (!std::is_same_v<Math, RealMath>) {
      const auto others = broadcast_input<typename Math::Number>(in, in.inputs.size() - 1);
      for (size_t i = 0; i < results.size(); ++i) {
        const auto result = combine(math, results[i].value, others[i].value);
        results[i] = {math.narrowed(result.value),
                      loosest(result.certainty, results[i].certainty, others[i].certainty)};
      }
    }
    return results;
  });
}

template <class Function>
Operator bitwise(std::string_view name, std::vector<Operand> operands, void (*draw)(Draw&)) {
  return elementwise_operator(name, kIntegers, std::move(operands), draw, [](const Evaluation& in) {
    combine_integers(
        in, [](const auto&, uint64_t a, uint64_t b) { return Unsigned{Function{}(a, b)}; });
  });
}

void draw_shift(Draw& draw) {
  Dims joint = draw.shape();
  draw.data(joint);
  const Dims amounts = draw.partner(joint);
  if (draw.mostly(Values::moderate) == Values::any || draw.is_large()) {
    draw.data(amounts);
  } else {
    draw.indices(draw.dtype(), amounts, row_of(draw.dtype()).bits);
  }
  draw.attributes.set("direction", draw.choices().chance("to the right", 50) ? "RIGHT" : "LEFT");
}

// Before opset 28 an amount past the width was open, and machines take only its low bits.
void evaluate_shift(const Evaluation& in) {
  const bool is_left = in.attributes.get<std::string>("direction") == "LEFT";
  const uint64_t width = row_of(in[0].dtype).bits;
  combine_integers(in, [&](const auto& math, auto x, uint64_t amount) {
    const Certainty certainty = amount < width ? Certainty::specified : Certainty::conventional;
    if (amount >= width)
      amount =
          math.reading().template pick<uint64_t>({64, amount % width, amount % 32, amount % 64});
    const auto wide = static_cast<__uint128_t>(x);
    return Unsigned{static_cast<uint64_t>(is_left ? wide << amount : wide >> amount), certainty};
  });
}

DTypeSet of_the_same_width(DType dtype) {
  DTypeSet same;
  for (const DType other : kAllDTypes.members()) {
    if (row_of(other).bits == row_of(dtype).bits) same = same | DTypeSet{other};
  }
  return same;
}

// A NaN's payload is not followed, and a bool holds only two of a byte's patterns.
void evaluate_bit_cast(const Evaluation& in) {
  const std::vector<uint64_t> bits = rounded_bits(in[0]);
  const std::vector<Bounded> given = in[0].reals();
  ReferenceTensor& y = in.output() =
      to_reference(Tensor::from_bits(in.output().dtype, in[0].dims, bits));
  std::visit(
      [&](auto& elements) {
        for (size_t i = 0; i < elements.size(); ++i) {
          const Bounded& x = given[i];
          const bool has_open_bits =
              is_float(in[0].dtype) && (std::isnan(x.value) || x.radius > 0 ||
                                        (x.value == 0 && x.sign_of_zero != Certainty::specified));
          const bool is_open = has_open_bits || (y.dtype == DType::boolean && bits[i] > 1);
          elements[i].certainty = is_open ? Certainty::undetermined : x.certainty;
        }
      },
      y.elements);
}

}  // namespace

Operator bitwise_and() {
  return bitwise<std::bit_and<>>("BitwiseAnd", {{"a"}, {"b"}}, draw_binary);
}

Operator bitwise_or() { return bitwise<std::bit_or<>>("BitwiseOr", {{"a"}, {"b"}}, draw_binary); }

Operator bitwise_xor() {
  return bitwise<std::bit_xor<>>("BitwiseXor", {{"a"}, {"b"}}, draw_binary);
}

Operator bitwise_not() {
  const auto inverted = [](uint64_t x, uint64_t) { return ~x; };
  return bitwise<decltype(inverted)>("BitwiseNot", {{"x"}}, draw_unary);
}

Operator bit_shift() {
  Operator op =
      elementwise_operator("BitShift", kIntegers, {{"x"}, {"y"}}, draw_shift, evaluate_shift);
  op.attributes = {{"direction", AttributeType::string, {}, {"LEFT", "RIGHT"}}};
  op.breaches.push_back(breach::missing_attribute("direction"));
  return op;
}

Operator bit_cast() {
  return {.name = "BitCast",
          .dtypes = kAllDTypes - of_the_same_width(DType::float6_e2m3fn),
          .operands = {{"x"}},
          .attributes = {integer_spec("to")},
          .elementwise = true,
          .draw =
              [](Draw& draw) {
                draw_unary(draw);
                const DTypeSet targets = of_the_same_width(draw.dtype());
                draw.set("to", onnx_code((targets & draw.style().dtypes).empty()
                                             ? draw.dtype()
                                             : draw.any_dtype("to", targets)));
              },
          .infer = [](const Inference& in) -> std::vector<TensorType> {
            return {{dtype_attribute(in.attributes, "to", of_the_same_width(in[0].dtype)),
                     in[0].shape}};
          },
          .evaluate = evaluate_bit_cast,
          .breaches = {breach::missing_attribute("to"), breach::attribute("to", 8, "string")}};
}

}  // namespace tensorvet::ops
