#include <cmath>

#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

enum LinearAttentionInput : uint8_t { kQueries, kKeys, kValues, kPastState, kDecay, kRate };

constexpr DTypeSet kActivationDTypes = kFloats - DTypeSet{DType::float64};
constexpr int64_t kMostTokens = 1 << 12;

void draw_linear_attention(Draw& draw) {
  Choices& choices = draw.choices();
  const int64_t key_heads = draw.few("heads", 2);
  const int64_t sharing = draw.few("heads in a group", 2);
  const bool shares_keys = draw.takes_form("value heads", 29);
  const int64_t value_heads = key_heads * (shares_keys ? sharing : 1);
  const int64_t query_heads = key_heads * (shares_keys ? 1 : sharing);
  const int64_t tokens = draw.few("tokens", 4);
  const int64_t key_size = draw.few("key size", 4);
  const int64_t value_size = draw.positive_extent();
  const int64_t batch = draw.extent();
  const Values range = draw.mostly(Values::small);
  for (const int64_t width :
       {query_heads * key_size, key_heads * key_size, value_heads * value_size})
    draw.tensor(draw.dtype(), {batch, tokens, width}, range);
  if (draw.gives("past_state given"))
    draw.tensor(draw.own_dtype("state dtype", draw.dtype(), kActivationDTypes),
                {batch, value_heads, key_size, value_size}, range);
  const std::string_view rule =
      draw.word("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const int64_t decays =
      value_heads * (choices.chance("a decay for each element", 40) ? key_size : 1);
  rule.starts_with("gated") ? draw.spread(draw.dtype(), {batch, tokens, decays}, 0, -2, 64)
                            : draw.omit();
  if (rule.ends_with("delta"))
    draw.spread(draw.dtype(), {batch, tokens, choices.chance("one rate", 30) ? 1 : value_heads}, 1,
                0, 64);
  draw.set("q_num_heads", query_heads);
  draw.set("kv_num_heads", key_heads);
  if (shares_keys) draw.set("v_num_heads", value_heads);
  draw.real("scale", {1, 0.25});
  if (choices.chance("chunked", 25)) draw.set("chunk_size", choices.between("chunk_size", 1, 3));
  draw.outputs = draw.takes_form("states wanted", 29) ? 3 : 2;
}

// [batch, tokens, heads, size] in float32, with each head repeated so that there are `wanted`.
Term unpacked_heads(const Call& in, size_t input, int64_t heads, int64_t wanted) {
  const Dims x = in.extents(input, 3);
  in.shaped(input, {in[0].extent(0), in[0].extent(1), x[2]});
  if (x[2] == 0 || x[2] % heads != 0 || wanted % heads != 0)
    fail("{} of width {} cannot have {} heads that serve {}", in.op.operands[input].name, x[2],
         heads, wanted);
  return in[input]
      .widened()
      .reshaped({x[0], x[1], heads, 1, x[2] / heads})
      .expanded({x[0], x[1], heads, wanted / heads, x[2] / heads})
      .reshaped({x[0], x[1], wanted, x[2] / heads});
}

std::vector<Term> attended_linearly(Call& in) {
  const int64_t query_heads = integer_at_least(in.attributes, "q_num_heads", 1);
  const int64_t key_heads = integer_at_least(in.attributes, "kv_num_heads", 1);
  const int64_t heads = std::max(integer_at_least(in.attributes, "v_num_heads", 0), key_heads);
  const Term q = unpacked_heads(in, kQueries, query_heads, std::max(query_heads, heads));
  const Term k = unpacked_heads(in, kKeys, key_heads, heads);
  const Term v = unpacked_heads(in, kValues, heads, heads);
  const int64_t batch = q.extent(0);
  const int64_t tokens = q.extent(1);
  const std::string& rule = in.word("update_rule");
  if (in.has(kDecay) != rule.starts_with("gated") || in.has(kRate) != rule.ends_with("delta"))
    fail("update_rule {} does not go with this decay and beta", rule);
  if (tokens > kMostTokens)
    fail("{} tokens are above the limit of {}", tokens, with_commas(kMostTokens));
  const Term decay = in.has(kDecay) ? unpacked_heads(in, kDecay, heads, heads).then("Exp") : Term();
  const Term rate = in.has(kRate)
                        ? unpacked_heads(in, kRate, in[kRate].extent(-1) == 1 ? 1 : heads, heads)
                        : Term();
  const double given = kFloat32.round(in.attributes.real("scale"));
  const double scale = given != 0 ? given : 1 / std::sqrt(static_cast<double>(k.extent(3)));

  const Dims matrices{batch, heads, k.extent(3), v.extent(3)};
  const int64_t width = q.extent(2) * v.extent(3);
  Term state = in.has(kPastState) ? in.shaped(kPastState, matrices).widened()
                                  : in.g.filled(matrices, 0, DType::float32);
  std::vector<Term> outputs{in.g.filled({batch, 0, width}, 0, DType::float32)};
  std::vector<Term> states{state.unsqueezed({1}).slice(1, 0, 0)};
  for (int64_t t = 0; t < tokens; ++t) {
    const auto row = [&](Term x) { return x.at(1, t).unsqueezed({2}); };
    if (decay) state = row(decay).flipped() * state;
    const Term change = rate ? row(rate) * (row(v) - matrix_product(row(k), state)) : row(v);
    state = state + row(k).flipped() * change;
    const Term asked = q.at(1, t).reshaped({batch, heads, q.extent(2) / heads, q.extent(3)});
    outputs.push_back((matrix_product(asked, state) * scale).reshaped({batch, 1, width}));
    states.push_back(state.unsqueezed({1}));
  }
  const DType kept = in[in.has(kPastState) ? kPastState : kQueries].dtype();
  return {concatenated(outputs, 1).as(in[0].dtype()), state.as(kept),
          concatenated(states, 1).as(kept)};
}

}  // namespace

Operator linear_attention() {
  return differentiable(
      {.name = "LinearAttention",
       .dtypes = kActivationDTypes,
       .operands = {{"query"},
                    {"key"},
                    {"value"},
                    omissible(parameter_operand("past_state", kActivationDTypes)),
                    omissible({"decay"}),
                    omissible({"beta"})},
       .attributes = {integer_spec("chunk_size", 64), integer_spec("kv_num_heads"),
                      integer_spec("q_num_heads"), real_spec("scale", 0),
                      word_spec("update_rule", {"gated_delta", "linear", "gated", "delta"}),
                      integer_spec("v_num_heads", 0)},
       .draw = draw_linear_attention,
       .infer =
           [](const Inference& in) {
             const DType kept = in[in.has(kPastState) ? kPastState : kQueries].dtype;
             return types_of_body(in, {in[0].dtype, kept, kept});
           },
       .has_optional_outputs = true,
       .breaches = {breach::missing_attribute("q_num_heads"),
                    breach::longer(kKeys, 1, "key must have shape"),
                    breach::longer(kPastState, 2, "past_state must have shape")}},
      attended_linearly);
}

}  // namespace tensorvet::ops
