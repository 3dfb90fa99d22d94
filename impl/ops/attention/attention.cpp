#include "ops/attention/attention.hpp"

#include <cmath>

#include "base/checked.hpp"
#include "ops/draw/mask.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/reduction/softmax.hpp"

namespace tensorvet::ops {

AttentionLayout::AttentionLayout(const Shape& query, const Shape& key, const Shape& value,
                                 int64_t past, const Attributes& attributes)
    : q(Heads::of("q", query, attributes, "q_num_heads")),
      k(Heads::of("k", key, attributes, "kv_num_heads")),
      v(Heads::of("v", value, attributes, "kv_num_heads")),
      total(past == Shape::kUnknown || k.tokens == Shape::kUnknown
                ? Shape::kUnknown
                : checked_add(past, k.tokens, "the count of tokens")) {
  require_shape("k", key, Shape(Heads{q.batch, k.heads, k.tokens, q.size, q.is_packed}.dims()));
  require_shape("v", value, Shape(Heads{k.batch, k.heads, k.tokens, v.size, k.is_packed}.dims()));
  if (k.heads == 0 || (k.heads > 0 && q.heads > 0 && q.heads % k.heads != 0)) {
    fail("the heads of k must divide the {} of q, not be {}", q.heads, k.heads);
  }
}

namespace {

constexpr int64_t kOpsetOfWindows = 25;

bool has_a_window(const Attributes& attributes) {
  return std::ranges::any_of(kWindowSides,
                             [&](std::string_view side) { return attributes.integer(side) >= 0; });
}

// Heads are few: the long axes of attention are its tokens and its vectors.
Heads draw_query(Draw& draw) {
  if (const auto anchor = draw.take_anchor(3, 4)) {
    const Dims& x = *anchor;
    if (x.size() == 4) return {x[0], std::max<int64_t>(x[1], 1), x[2], x[3], false};
    const int64_t heads = draw.divisor("heads", x[2]);
    return {x[0], heads, x[1], x[2] / heads, true};
  }
  Heads q{.tokens = draw.extent(),
          .size = draw.extent(),
          .is_packed = draw.choices().chance("packed", 35)};
  q.batch = draw.choices().chance("batched", 50) ? draw.extent() : 1;
  q.heads = draw.few("heads", 4);
  return q;
}

void draw_mask(Draw& draw, const Dims& scores) {
  Choices& choices = draw.choices();
  const size_t kind = choices.weighted("mask", {10, 5, 4});
  if (kind == 0) return;
  Dims dims = choices.chance("mask broadcasts", 70) ? Dims{scores[2], scores[3]} : scores;
  if (choices.chance("mask broadcasts otherwise", 30)) dims = draw_narrower(draw, scores);
  if (dims.empty()) dims.emplace_back();
  dims.back() = scores.back() - (scores.back() > 2 && choices.chance("short mask", 8) ? 1 : 0);
  const Tensor& mask =
      draw.tensor(kind == 1 ? DType::boolean
                            : draw.own_dtype("mask dtype", draw.dtype(), kFloats | kSignedIntegers),
                  dims, Values::small)
          .tensor;
  if (mask.size() == 0 || (kind == 2 && !is_float(mask.dtype())) ||
      choices.chance("rows may be all masked", 15))
    return;
  if (choices.chance("a pattern", 35)) return draw_mask_over(choices, mask, mask.rank() - 1);
  std::vector<uint64_t> bits = mask.bits();
  const bool has_infinities = kind == 2 && choices.chance("infinite mask", 40);
  for (int64_t i = 0; i < mask.size(); ++i) {
    if (kind == 1 && i % dims.back() == 0) bits[i] = 1;
    if (has_infinities && i % dims.back() != 0 && real_value(mask.dtype(), bits[i]) < 0)
      bits[i] = float_format(mask.dtype()).encode(-HUGE_VAL);
  }
  mask.assign(bits);
}

void draw_attention(Draw& draw) {
  Choices& choices = draw.choices();
  const Heads q = draw_query(draw);
  Heads k = q;
  k.heads = q.heads / draw.divisor("heads in a group", q.heads);
  if (q.tokens > (draw.is_large() ? 5000 : 64) || choices.chance("cross attention", 50))
    k.tokens = draw.extent();
  Heads v = k;
  if (choices.chance("value size differs", 30)) v.size = draw.few("value size", 5);
  if (q.is_packed) draw.attributes = {{"q_num_heads", q.heads}, {"kv_num_heads", k.heads}};
  // Larger scores leave a softmax nothing but zeros and ones, or no bound.
  const Values range = choices.chance("any scores", 12) ? Values::any : Values::small;
  const DType value_dtype = draw.own_dtype("value dtype", draw.dtype(), kFloats);
  draw.tensor(draw.dtype(), q.dims(), range);
  draw.tensor(draw.dtype(), k.dims(), range);
  draw.tensor(value_dtype, v.dims());
  const size_t cache = choices.weighted("cache", {7, 2, 1});
  const int64_t past = cache == 1 ? choices.between("past", 0, 3) : 0;
  draw_mask(draw, {q.batch, q.heads, q.tokens, past + k.tokens});
  if (cache == 1) {
    draw.skip_to(kPastKey);
    draw.tensor(draw.dtype(), {k.batch, k.heads, past, k.size}, range);
    draw.tensor(value_dtype, {v.batch, v.heads, past, v.size});
    draw.outputs = 3;
  } else if (cache == 2 && k.tokens > 0) {
    draw.skip_to(kLengths);
    const auto& mask = draw.inputs[kMask];
    const int64_t longest = mask ? mask->tensor.dims().back() : k.tokens;
    draw.list(draw.lengths(q.batch, longest));
  }
  draw.flag("is_causal", false);
  for (const std::string_view side : kWindowSides) {
    if (draw.takes_form(side, kOpsetOfWindows)) draw.set(side, choices.between("window", 0, 5));
  }
  if (choices.chance("scaled", 40)) draw.real("scale", {1, 0.25, 0.3, 2});
  if (choices.chance("capped", 25)) draw.real("softcap", {2, 30});
  if (choices.chance("softmax_precision given", 8))
    draw.set("softmax_precision", onnx_code(draw_dtype(choices, "softmax_precision", kFloats)));
  if (!choices.chance("scores wanted", 15)) return;
  if (draw.outputs == 1) draw.omitted_outputs = {1, 2};
  draw.outputs = 4;
  draw.set("qk_matmul_output_mode", choices.between("stage", kProducts, kProbabilities), 0);
}

void derive_scale(const Inference& in, Attributes& attributes) {
  const Shape& query = in[kQuery].shape;
  if (attributes.has("scale") || !query.is_known() ||
      (query.rank() != 4 && !attributes.has("q_num_heads")))
    return;
  const int64_t size = Heads::of("q", query, attributes, "q_num_heads").size;
  attributes.set("scale", 1 / std::sqrt(static_cast<double>(std::max<int64_t>(size, 1))));
}

void check_attention_attributes(const Attributes& attributes) {
  const int64_t stage = attributes.integer("qk_matmul_output_mode");
  if (stage < kProducts || stage > kProbabilities)
    fail("attribute qk_matmul_output_mode must be 0 to 3, not {}", stage);
  for (const std::string_view name : {"scale", "softcap"}) {
    if (attributes.has(name) && attributes.real(name) < 0)
      fail("attribute {} must not be negative, as {} is", name, attributes.real(name));
  }
  for (const std::string_view side : kWindowSides) integer_at_least(attributes, side, -1);
  if (attributes.has("softmax_precision"))
    dtype_attribute(attributes, "softmax_precision", kFloats);
}

void check_mask(const Shape& mask, const Dims& scores) {
  require_min_rank("attn_mask", mask, 1);
  if (!mask.has_rank()) return;
  // A short last axis is padded.
  Dims target = scores;
  if (mask.extents().back() < target.back()) target.back() = Shape::kUnknown;
  require_broadcast_to("attn_mask", mask, Shape(target));
}

std::vector<TensorType> infer_attention(const Inference& in) {
  check_attention_attributes(in.attributes);
  if (in.has(kPastKey) != in.has(kPastValue))
    fail("past_key and past_value must be given together");
  if (in.has(kPastKey) && in.has(kLengths))
    fail("nonpad_kv_seqlen must not be given with past_key");
  const DType dtype = in[kQuery].dtype;
  const DType value_dtype = in[kValue].dtype;
  if (in.has(kPastValue) && in[kPastValue].dtype != value_dtype) {
    fail("v and past_value must share a dtype, not {} and {}", name_of(value_dtype),
         name_of(in[kPastValue].dtype));
  }
  if (!in[kQuery].shape.has_rank() || !in[kKey].shape.has_rank() || !in[kValue].shape.has_rank()) {
    const Shape four = Shape::of_rank(4);
    return {{dtype, Shape::unknown_rank()}, {dtype, four}, {value_dtype, four}, {dtype, four}};
  }
  const int64_t past = in.has(kPastKey) ? in.extents(kPastKey, "past_key", 4)[2] : 0;
  const AttentionLayout layout(in[kQuery].shape, in[kKey].shape, in[kValue].shape, past,
                               in.attributes);
  if (in.has(kPastKey)) {
    require_shape("past_key", in[kPastKey].shape,
                  Shape({layout.k.batch, layout.k.heads, past, layout.k.size}));
    require_shape("past_value", in[kPastValue].shape,
                  Shape({layout.v.batch, layout.v.heads, past, layout.v.size}));
  }
  if (in.has(kMask)) check_mask(in[kMask].shape, layout.scores());
  if (in.has(kLengths))
    require_shape("nonpad_kv_seqlen", in[kLengths].shape, Shape({layout.q.batch}));
  return {{dtype, Shape(layout.result().dims())},
          {dtype, Shape(layout.present(layout.k))},
          {value_dtype, Shape(layout.present(layout.v))},
          {dtype, Shape(layout.scores())}};
}

// Opset 24 is the first to pad a mask that is shorter than the keys.
int64_t opset_of_attention(const Inference& in) {
  if (has_a_window(in.attributes)) return kOpsetOfWindows;
  if (!in.has(kMask)) return 0;
  const auto from_the_end = [&](size_t input, int64_t axis) {
    const Shape& shape = in[input].shape;
    return shape.has_rank() ? shape[shape.rank() + axis] : Shape::kUnknown;
  };
  const int64_t keys = from_the_end(kKey, -2) + (in.has(kPastKey) ? from_the_end(kPastKey, -2) : 0);
  return in[kMask].shape.is_known() && from_the_end(kMask, -1) == keys ? 23 : 24;
}

// A sample, a head that shares no key, or a query that no position concerns.
std::optional<InputAxes> axis_of_attention(const Inference& in, const Dims& result, int64_t axis) {
  const bool is_head = axis == 1 && result.size() == 4;
  const bool is_query = axis == std::ssize(result) - 2;
  const bool is_independent =
      axis == 0 || (is_head && in[kKey].shape[1] == result[1]) ||
      (is_query && !in.attributes.flag("is_causal") && !has_a_window(in.attributes));
  if (!is_independent) return std::nullopt;
  InputAxes axes{{kQuery, axis}};
  if (!is_query) axes.insert({{kKey, axis}, {kValue, axis}, {kPastKey, axis}, {kPastValue, axis}});
  if (axis == 0) axes[kLengths] = 0;
  if (in.has(kMask))
    add_if_it_spans(axes, kMask, in[kMask].shape.extents(), Dims(4, result[axis]),
                    is_query ? 2 : axis);
  return axes;
}

void gradient_of_attention(Backward& g) {
  const int64_t past = g.has(kPastKey) ? g[kPastKey].dims()[2] : 0;
  const AttentionLayout layout(Shape(g[kQuery].dims()), Shape(g[kKey].dims()),
                               Shape(g[kValue].dims()), past, g.attributes());
  const auto at_stage = [&](AttentionStage stage) {
    return g.call("Attention", g.arguments(),
                  Attributes{{"qk_matmul_output_mode", int64_t{stage}}}.over(g.attributes()));
  };
  // The query heads that share a key head become more rows of one matrix.
  const auto grouped = [&](Term x) {
    return x.reshaped({layout.k.batch, layout.k.heads,
                       layout.q.heads / layout.k.heads * layout.q.tokens, x.dims()[3]});
  };
  const std::vector<Term> forward = at_stage(kProbabilities);
  const Term probabilities = grouped(forward[3]);
  const Term head = grouped(layout.result().unpack(g.head()));
  Term scores = gradient_through_softmax(
      head.then("MatMul", {forward[2].as(head.dtype()).flipped()}), probabilities, 3);
  if (g.has(kMask))
    g.give(kMask, scores.reshaped(layout.scores()).slice(3, 0, g[kMask].dims().back()));
  if (g.attributes().real("softcap") > 0) {
    const Term tangent = grouped(at_stage(kCapped)[3]) / g.attribute("softcap");
    scores = scores * (1 - tangent * tangent);
  }
  const double scale = g.attributes().real("scale");
  scores = scores * g.number(scale, head.dtype(), 4 * kFloat32.unit_roundoff() * scale);
  g.give(kQuery,
         layout.q.pack(scores.then("MatMul", {forward[1]}).reshaped(layout.q.unpacked_dims())));
  const auto give_both = [&](size_t input, size_t cached, const Heads& heads, Term gradient) {
    g.give(cached, gradient.slice(2, 0, past));
    g.give(input, heads.pack(gradient.slice(2, past, layout.total)));
  };
  give_both(kKey, kPastKey, layout.k,
            scores.flipped().then("MatMul", {grouped(layout.q.unpack(g[kQuery]))}));
  give_both(kValue, kPastValue, layout.v, probabilities.flipped().then("MatMul", {head}));
}

Strings attention_paths(const Inference& in) {
  Strings paths;
  if (in[kQuery].shape.rank() == 3) paths.emplace_back("packed heads");

  if (in.has(kLengths)) paths.emplace_back("nonpad_kv_seqlen");
  const AttentionLayout layout(in[kQuery].shape, in[kKey].shape, in[kValue].shape, 0,
                               in.attributes);
  if (layout.q.heads != layout.k.heads) paths.emplace_back("shared key heads");
  return paths;
}

}  // namespace

Operator attention() {
  return {.name = "Attention",
          .dtypes = kFloats,
          .operands = {{"q"},
                       {"k"},
                       parameter_operand("v", kFloats),
                       {.name = "attn_mask",
                        .role = Operand::Role::parameter,
                        .arity = Operand::Arity::optional,
                        .dtypes = kCommonDTypes,
                        .is_mask = true},
                       omissible({"past_key"}),
                       omissible(parameter_operand("past_value", kFloats)),
                       omissible(index_operand("nonpad_kv_seqlen", {DType::int64}))},
          .attributes = {flag_spec("is_causal", false),
                         integer_spec("kv_num_heads"),
                         integer_spec(kWindowSides[0], -1),
                         integer_spec(kWindowSides[1], -1),
                         integer_spec("q_num_heads"),
                         integer_spec("qk_matmul_output_mode", 0),
                         {"scale", AttributeType::real},
                         real_spec("softcap", 0),
                         integer_spec("softmax_precision")},
          .draw = draw_attention,
          .infer = infer_attention,
          .evaluate = evaluate_attention,
          .derive_attributes = derive_scale,
          .special_paths = attention_paths,
          .has_optional_outputs = true,
          .takes_masks = true,
          .gradient = gradient_of_attention,
          .breaches = {breach::rank(kQuery, 2, "rank 3 or 4"),
                       breach::longer(kKey, 0, "k must have shape"),
                       breach::longer(kValue, -2, "v must have shape"),
                       breach::longer(kMask, -1, "must broadcast"),
                       breach::longer(kPastValue, 2, "past_value must have shape"),
                       breach::first_element(kLengths, -7, "must lie between"),
                       breach::attribute("qk_matmul_output_mode", 4, "0 to 3"),
                       breach::attribute("scale", -0.5, "must not be negative")},
          .cost = cost_of_a_product,
          .cost_of_an_element = 3,
          .independence = axis_of_attention,
          .call_since = opset_of_attention};
}

}  // namespace tensorvet::ops
