#include "base/checked.hpp"
#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

void draw_causal_conv(Draw& draw) {
  const int64_t kernel = draw.few("kernel", 4);
  const int64_t dilation = draw.takes_form("dilated", 29) ? draw.few("dilation", 3) : 1;
  const Dims x = draw.shape(3, 3);
  draw.data(x);
  draw.data({x[1], 1, kernel});
  if (draw.gives("bias given")) draw.data({x[1]});
  if (draw.gives("past_state given", 70)) draw.data({x[0], x[1], (kernel - 1) * dilation});
  if (dilation > 1) draw.set("dilation", dilation);
  draw.word("activation", {"none", "silu", "swish"});
  draw.outputs = 2;
}

std::vector<Term> convolved_with_history(Call& in) {
  const Dims x = in.extents(0, 3);
  const int64_t kernel = in.extents(1, 3)[2];
  if (kernel == 0) fail("weight must have an element, not shape {}", bracketed(in[1].dims()));
  const int64_t dilation = integer_at_least(in.attributes, "dilation", 1);
  const int64_t history = checked_multiply(kernel - 1, dilation, "the history");
  const Term weight = in.shaped(1, {x[1], 1, kernel});
  const Term bias = in.shaped(2, {x[1]});
  const Term all = in.has(3) ? concatenated({in.shaped(3, {x[0], x[1], history}), in[0]}, 2)
                             : in[0].padded(2, history, 0);
  const Term state = all.slice(2, x[2], x[2] + history);
  if (in[0].size() == 0) return {in[0], state};
  const Term sums =
      all.then("Conv", {weight, bias}, {{"dilations", Dims{dilation}}, {"group", x[1]}});
  return {in.word("activation") == "none" ? sums : sums.then("Swish"), state};
}

}  // namespace

Operator causal_conv_with_state() {
  return differentiable(
      {.name = "CausalConvWithState",
       .dtypes = kFloats - DTypeSet{DType::float64},
       .operands = {{"x"}, {"weight"}, omissible({"bias"}), omissible({"past_state"})},
       .attributes = {word_spec("activation", {"none", "silu", "swish"}),
                      integer_spec("dilation", 1)},
       .draw = draw_causal_conv,
       .infer = infer_like_first<2>,
       .breaches = {breach::longer(1, 0, "weight must have shape"),
                    breach::longer(3, 2, "past_state must have shape")}},
      convolved_with_history);
}

}  // namespace tensorvet::ops
