#include "ops/core/body.hpp"
#include "ops/elementwise/elementwise.hpp"

// The activations that are formulas in other operators.

namespace tensorvet::ops {
namespace {

Operator activation(std::string_view name, std::vector<AttributeSpec> attributes,
                    void (*draw)(Draw&), Formula body) {
  Operator op = elementwise_operator(name, kFloats, {{"x"}}, draw, nullptr);
  op.attributes = std::move(attributes);
  return differentiable(std::move(op), body);
}

void draw_with_positive_alpha(Draw& draw) {
  draw_unary(draw);
  draw.real("alpha", {0.5, 2, 0.1});
}

Term swish_of(const Call& in) { return in[0] * (in.real("alpha") * in[0]).then("Sigmoid"); }

void draw_gate_and_value(Draw& draw) {
  const Dims dims = draw.shape();
  draw.data(dims);
  draw.data(dims);
}

// Unlike Mul, these do not broadcast.
Operator gated_unit(std::string_view name, AttributeSpec attribute, void (*draw)(Draw&),
                    Formula body) {
  return differentiable({.name = name,
                         .dtypes = kFloats,
                         .operands = {{"a"}, {"b"}},
                         .attributes = {std::move(attribute)},
                         .elementwise = true,
                         .draw = draw,
                         .infer = [](const Inference& in) -> std::vector<TensorType> {
                           require_shape("b", in[1].shape, in[0].shape);
                           return {{in[0].dtype, merge(in[0].shape, in[1].shape)}};
                         },
                         .breaches = {breach::longer(1, 0, "b must have shape")}},
                        body);
}

// ONNX does not say what a fraction does to integers, so they get whole numbers.
void draw_shrink(Draw& draw) {
  draw_unary(draw);
  if (!is_float(draw.dtype())) {
    draw.real("lambd", {1, 3});
    draw.real("bias", {1});
    return;
  }
  draw.real("lambd", {1.5, 0, 3});
  draw.real("bias", {1.5, -1, 0.1});
}

std::vector<Term> shrunk(Call& in) {
  const Term x = in[0];
  const Term real = is_float(x.dtype()) ? x : x.as(DType::float64);
  const Term threshold = in.real("lambd", real.dtype());
  const Term bias = in.real("bias", real.dtype());
  const Term moved = pick(real < -threshold, real + bias, pick(real > threshold, real - bias, 0));
  if (is_float(x.dtype())) return {moved};
  const double step = in.attributes.real("bias");
  if (step != std::trunc(step)) return {moved.as(x.dtype())};
  return {pick(real < -threshold, x + step, pick(real > threshold, x - step, 0))};
}

}  // namespace

Operator celu() {
  return activation("Celu", {real_spec("alpha", 1)}, draw_with_positive_alpha,
                    [](Call& in) -> std::vector<Term> {
                      return {in.real("alpha") * (in[0] / in.real("alpha")).then("Elu")};
                    });
}

Operator selu() {
  static constexpr float kSeluGamma = 1.05070102F;
  const auto draw = [](Draw& call) {
    draw_with_positive_alpha(call);
    call.real("gamma", {1, 3});
  };
  return activation(
      "Selu", {real_spec("alpha", 1.67326319F), real_spec("gamma", kSeluGamma)}, draw,
      [](Call& in) -> std::vector<Term> {
        // The defaults are roundings of irrational numbers, which a library has in full.
        const double gamma = kFloat32.round(in.attributes.real("gamma"));
        const bool may_be_finer = in[0].dtype() == DType::float64 && gamma == double{kSeluGamma};
        const Term factor = may_be_finer
                                ? in.g.number(gamma, DType::float64, 2 * kFloat32.unit_roundoff())
                                : in.real("gamma");
        return {factor * in[0].then("Elu", {}, {{"alpha", in.attributes.real("alpha")}})};
      });
}

Operator softsign() {
  return activation("Softsign", {}, draw_unary, [](Call& in) -> std::vector<Term> {
    return {in[0] / (1 + in[0].then("Abs"))};
  });
}

Operator mish() {
  return activation("Mish", {}, draw_unary, [](Call& in) -> std::vector<Term> {
    // ONNX's own log(1 + exp(x)) is good only to a fraction of 1.
    const FloatFormat format = float_format(in[0].widened().dtype());
    const Term lost = in.g.number(0, in[0].dtype(), 2 * format.unit_roundoff());
    return {in[0] * (in[0].then("Softplus") + lost).then("Tanh")};
  });
}

Operator swish() {
  return activation("Swish", {real_spec("alpha", 1)}, draw_with_positive_alpha,
                    [](Call& in) -> std::vector<Term> { return {swish_of(in)}; });
}

Operator thresholded_relu() {
  return activation(
      "ThresholdedRelu", {real_spec("alpha", 1)},
      [](Draw& draw) {
        draw_unary(draw);
        draw.real("alpha", {0, 2, -1, 0.1});
      },
      [](Call& in) -> std::vector<Term> { return {pick(in[0] > in.real("alpha"), in[0], 0)}; });
}

Operator shrink() {
  Operator op =
      activation("Shrink", {real_spec("bias", 0), real_spec("lambd", 0.5)}, draw_shrink, shrunk);
  op.dtypes = kNumbers - DTypeSet{DType::bfloat16};
  return op;
}

Operator swiglu() {
  return gated_unit(
      "SwiGLU", real_spec("alpha", 1),
      [](Draw& draw) {
        draw_gate_and_value(draw);
        draw.real("alpha", {0.5, 1.702});
      },
      [](Call& in) -> std::vector<Term> { return {swish_of(in) * in[1]}; });
}

Operator geglu() {
  return gated_unit(
      "GeGLU", word_spec("approximate", {"none", "tanh"}),
      [](Draw& draw) {
        draw_gate_and_value(draw);
        draw.word("approximate", {"none", "tanh"});
      },
      [](Call& in) -> std::vector<Term> {
        return {in[0].then("Gelu", {}, in.attributes) * in[1]};
      });
}

}  // namespace tensorvet::ops
