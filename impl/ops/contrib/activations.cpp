#include "ops/contrib/contrib.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet::ops {
namespace {

Operator contrib_activation(std::string_view name, std::vector<Operand> operands,
                            void (*draw)(Draw&), Formula body) {
  return contrib_operator({.name = name,
                           .dtypes = kFloats,
                           .operands = std::move(operands),
                           .elementwise = true,
                           .draw = draw,
                           .infer = [](const Inference& in) -> std::vector<TensorType> {
                             if (in.has(1) && in[0].shape.has_rank()) {
                               require_min_rank("x", in[0].shape, 1);
                               require_shape("bias", in[1].shape,
                                             Shape({in[0].shape.extents().back()}));
                             }
                             return {{in[0].dtype, in[0].shape}};
                           }},
                          body);
}

template <uint32_t kPercentWithBias>
void draw_biased(Draw& draw) {
  const Dims dims = draw.shape(1);
  draw.data(dims);
  if (kPercentWithBias == 100 || draw.gives("bias given", kPercentWithBias))
    draw.data({dims.back()});
}

std::vector<Term> exact_gelu(Call& in) { return {plus_if_given(in[0], in[1]).then("Gelu")}; }

}  // namespace

Operator contrib_gelu() {
  return contrib_activation("com.microsoft.Gelu", {{"x"}}, draw_unary, exact_gelu);
}

Operator bias_gelu() {
  return contrib_activation("com.microsoft.BiasGelu", {{"x"}, {"bias"}}, draw_biased<100>,
                            exact_gelu)
      .with({breach::longer(1, 0, "bias must have shape")});
}

Operator fast_gelu() {
  return contrib_activation(
      "com.microsoft.FastGelu", {{"x"}, omissible({"bias"})}, draw_biased<60>,
      [](Call& in) -> std::vector<Term> {
        return {plus_if_given(in[0], in[1]).then("Gelu", {}, {{"approximate", "tanh"}})};
      });
}

Operator quick_gelu() {
  const auto draw = [](Draw& call) {
    draw_unary(call);
    call.real("alpha", {1, 0.5});
  };
  Operator op = contrib_activation(
      "com.microsoft.QuickGelu", {{"x"}}, draw,
      [](Call& in) -> std::vector<Term> { return {in[0].then("Swish", {}, in.attributes)}; });
  op.attributes = {real_spec("alpha", 1.702F)};
  return op;
}

}  // namespace tensorvet::ops
