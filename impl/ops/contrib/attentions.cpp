#include <cmath>

#include "ops/contrib/contrib.hpp"

// Each is ONNX's Attention, with its own ways to pack operands, to mask keys and to cache them.

namespace tensorvet::ops {
namespace {

int64_t heads_of(const Call& in, std::string_view name = "num_heads") {
  return integer_at_least(in.attributes, name, 1);
}

// From [batch, tokens, heads · size] to [batch, heads, tokens, size]. One of rank 4 is so already.
Term split_heads(Term x, int64_t heads) {
  if (x.rank() == 4) return x;
  if (x.rank() != 3 || x.extent(2) % heads != 0)
    fail("shape {} does not hold {} heads", bracketed(x.dims()), heads);
  return x.reshaped({x.extent(0), x.extent(1), heads, x.extent(2) / heads})
      .transposed({0, 2, 1, 3});
}

Term merge_heads(Term x) {
  return x.transposed({0, 2, 1, 3}).reshaped({x.extent(0), x.extent(2), x.extent(1) * x.extent(3)});
}

// A scale of 0 is the usual one.
Attributes scale_of(const Call& in) {
  const double scale = in.attributes.real("scale");
  return scale == 0 ? Attributes() : Attributes{{"scale", scale}};
}

// Which keys are seen, as [batch, 1, queries or 1, keys]. A vector holds each sample's end, and
// then perhaps each one's start.
Term seen_keys(Term mask, int64_t batch, int64_t keys) {
  if (mask.rank() == 2 || mask.rank() == 3)
    return (mask > 0).unsqueezed(mask.rank() == 2 ? Dims{1, 2} : Dims{1});
  if (mask.rank() != 1 || (mask.size() != batch && mask.size() != 2 * batch))
    fail("the reference does not take a mask of shape {}", bracketed(mask.dims()));
  const Term places = numbering(mask.owner(), {keys}).as(mask.dtype());
  const auto each = [&](int64_t first) {
    return mask.slice(0, first, first + batch).reshaped({batch, 1, 1, 1});
  };
  return mask.size() == batch
             ? places < each(0)
             : (places < each(0)).then("And", {(places < each(batch)).then("Not")});
}

// The result with its heads merged, and the keys and the values with their past.
std::vector<Term> attended(const Call& in, Term q, Term k, Term v, Term mask, Term bias,
                           Term past_key, Term past_value) {
  const int64_t heads = heads_of(in);
  const auto cached = [&](Term past, Term x) {
    return past ? concatenated({past, split_heads(x, heads)}, 2) : split_heads(x, heads);
  };
  q = split_heads(q, heads);
  k = cached(past_key, k);
  v = cached(past_value, v);
  const Dims scores{q.extent(0), heads, q.extent(2), k.extent(2)};
  if (mask)
    bias = plus_if_given(
        pick(seen_keys(mask, scores[0], scores[3]), 0, in.real("mask_filter_value", q.dtype())),
        bias);
  if (in.attributes.flag("unidirectional")) {
    const Term is_ahead =
        numbering(in.g, {scores[3]}) > numbering(in.g, {scores[2], 1}, scores[3] - scores[2]);
    bias = pick(is_ahead, -HUGE_VAL, bias ? bias : like(q, 0));
  }
  return {
      merge_heads(q.then("Attention", {k, v, bias ? bias.expanded(scores) : bias}, scale_of(in))),
      k, v};
}

struct AttentionExtents {
  explicit AttentionExtents(Draw& draw)
      : heads(draw.few("heads", 3)),
        size(draw.few("head size", 9)),
        batch(draw.few("batch", 3)),
        tokens(std::min<int64_t>(draw.positive_extent(), 40)),
        past(draw.choices().chance("a cache", 35) ? draw.choices().between("past", 1, 4) : 0),
        range(draw.mostly(Values::small)) {
    draw.set("num_heads", heads);
    if (draw.choices().chance("scaled", 30)) draw.real("scale", {1, 0.25});
  }

  void add(Draw& draw, const Dims& dims) const { draw.tensor(draw.dtype(), dims, range); }

  // The first key is always seen.
  void add_mask(Draw& draw, int64_t keys) const {
    if (!draw.gives("mask given", 60)) return;
    const Dims lengths = draw.lengths(batch, keys);
    draw.choices().chance("as lengths", 35)
        ? draw.list(lengths, DType::int32)
        : draw.integers(DType::int32, {batch, keys}, mask_of_lengths(lengths, keys));
  }

  int64_t heads;
  int64_t size;
  int64_t batch;
  int64_t tokens;
  int64_t past;
  Values range;
};

void draw_projected_attention(Draw& draw) {
  const AttentionExtents it(draw);
  const int64_t features = draw.few("features", 6);
  const int64_t hidden = it.heads * it.size;
  const int64_t value_hidden =
      it.past == 0 && draw.choices().chance("value size differs", 20) ? it.heads * 2 : hidden;
  if (value_hidden != hidden)
    draw.attributes.set("qkv_hidden_sizes", Dims{hidden, hidden, value_hidden});
  it.add(draw, {it.batch, it.tokens, features});
  draw.spread(draw.dtype(), {features, 2 * hidden + value_hidden}, -0.5, 0.5, 63);
  it.add(draw, {2 * hidden + value_hidden});
  it.add_mask(draw, it.past + it.tokens);
  if (it.past > 0) {
    it.add(draw, {2, it.batch, it.heads, it.past, it.size});
    draw.outputs = 2;
  } else if (draw.choices().chance("attention_bias given", 30)) {
    draw.omit();
    it.add(draw, {it.batch, it.heads, it.tokens, it.tokens});
  }
  draw.flag("unidirectional", false);
}

std::vector<Term> projected_attention(Call& in) {
  in.extents(0, 3);
  const int64_t width = in.extents(1, 2)[1];
  const Dims sizes =
      in.attributes.over({{"qkv_hidden_sizes", Dims(3, width / 3)}}).get<Dims>("qkv_hidden_sizes");
  if (sizes.size() != 3 || std::ranges::min(sizes) < 0 || std::ranges::max(sizes) > width ||
      sizes[0] + sizes[1] + sizes[2] != width)
    fail("qkv_hidden_sizes must be three parts of {}, not {}", width, bracketed(sizes));
  const Term all = plus_if_given(matrix_product(in[0], in[1]), in.shaped(2, {width}));
  const auto past = [&](int64_t which) { return in.has(4) ? in[4].at(0, which) : Term(); };
  const std::vector<Term> results =
      attended(in, all.slice(2, 0, sizes[0]), all.slice(2, sizes[0], width - sizes[2]),
               all.slice(2, width - sizes[2], width), in[3], in[5], past(0), past(1));
  return {results[0], stacked({results[1], sizes[1] == sizes[2] ? results[2] : results[1]}, 0)};
}

void draw_multi_head_attention(Draw& draw) {
  const AttentionExtents it(draw);
  const bool is_causal = draw.flag("unidirectional", false);
  const int64_t keys = !is_causal && it.past == 0 && draw.choices().chance("cross attention", 40)
                           ? draw.few("keys", 9)
                           : it.tokens;
  const int64_t hidden = it.heads * it.size;
  it.add(draw, {it.batch, it.tokens, hidden});
  it.add(draw, {it.batch, keys, hidden});
  it.add(draw, {it.batch, keys, hidden});
  if (draw.gives("bias given", 40)) it.add(draw, {3 * hidden});
  it.add_mask(draw, it.past + keys);
  if (draw.gives("attention_bias given", 30))
    it.add(draw, {draw.choices().chance("one for all", 50) ? 1 : it.batch, it.heads, it.tokens,
                  it.past + keys});
  if (it.past == 0) return;
  it.add(draw, {it.batch, it.heads, it.past, it.size});
  it.add(draw, {it.batch, it.heads, it.past, it.size});
  draw.outputs = 3;
}

std::vector<Term> multi_head_attention_of(Call& in) {
  const int64_t hidden = in.extents(0, 3)[2];
  // Keys and values that come with their heads apart have their bias already.
  const auto biased = [&](size_t input) {
    const int64_t first = static_cast<int64_t>(input) * hidden;
    return in.has(3) && in[input].rank() == 3
               ? in[input] + in[3].slice(0, first, first + in[input].extent(2))
               : in[input];
  };
  return attended(in, biased(0), biased(1), biased(2), in[4], in[5], in[6], in[7]);
}

Term rotated(Term x, Term cosines, Term sines, Term positions, bool is_interleaved) {
  return x.then(
      "RotaryEmbedding", {cosines, sines, positions.expanded({x.extent(0), x.extent(2)})},
      {{"interleaved", is_interleaved ? 1 : 0}, {"rotary_embedding_dim", 2 * cosines.extent(-1)}});
}

void draw_rotation_tables(Draw& draw, int64_t positions, int64_t size) {
  for (int table = 0; table < 2; ++table)
    draw.spread(draw.dtype(), {positions, size / 2}, 1, -1, 255);
}

void draw_contrib_rotary(Draw& draw) {
  Choices& choices = draw.choices();
  const int64_t heads = draw.few("heads", 3);
  const int64_t size = 2 * draw.few("pairs", 9);
  const int64_t batch = draw.few("batch", 3);
  const int64_t tokens = draw.positive_extent();
  const int64_t spare = choices.between("spare positions", 0, 3);
  draw.data(choices.chance("packed", 50) ? Dims{batch, tokens, heads * size}
                                         : Dims{batch, heads, tokens, size});
  choices.chance("one offset", 35) ? draw.indices(DType::int64, {1}, spare + 1)
                                   : draw.indices(DType::int64, {batch, tokens}, tokens + spare);
  const int64_t turned =
      choices.chance("partial", 25) ? 2 * choices.between("turned pairs", 1, size / 2) : size;
  draw_rotation_tables(draw, tokens + spare, turned);
  if (turned != size) draw.attributes = {{"num_heads", heads}, {"rotary_embedding_dim", turned}};
  draw.flag("interleaved", false);
}

std::vector<Term> contrib_rotation(Call& in) {
  require_min_rank("x", Shape(in[0].dims()), 3);
  const int64_t size = std::max<int64_t>(2 * in.extents(2, 2)[1], 1);
  const bool is_partial = in.attributes.integer("rotary_embedding_dim") > 0;
  const Term x = split_heads(in[0], is_partial && in[0].rank() == 3
                                        ? heads_of(in)
                                        : std::max<int64_t>(in[0].extent(-1) / size, 1));
  const Term positions =
      in[1].rank() < 2 ? in[1].reshaped({}) + numbering(in.g, {x.extent(2)}) : in[1];
  const Term y = rotated(x, in[2], in[3], positions, in.attributes.flag("interleaved"));
  return {in[0].rank() == 3 ? merge_heads(y) : y};
}

enum GroupQueryInput : uint8_t {
  kPastKeys = 3,
  kPastValues,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines
};

void draw_group_query_attention(Draw& draw) {
  Choices& choices = draw.choices();
  AttentionExtents it(draw);
  const bool rotates = draw.flag("do_rotary", false);
  it.size = rotates ? 16 : 8 * (1 + it.size % 2);
  // After the first call, it takes several tokens only for one sample.
  if (it.past > 0 && it.batch > 1) it.tokens = 1;
  const int64_t key_heads = draw.divisor("key heads", it.heads);
  draw.set("kv_num_heads", key_heads);
  const bool is_packed = choices.chance("packed", 30);
  it.add(draw, {it.batch, it.tokens, (it.heads + (is_packed ? 2 * key_heads : 0)) * it.size});
  for (int i = 0; i < 2; ++i)
    is_packed ? draw.omit() : it.add(draw, {it.batch, it.tokens, key_heads * it.size});
  for (int i = 0; i < 2; ++i)
    it.past == 0 ? draw.omit() : it.add(draw, {it.batch, key_heads, it.past, it.size});
  Dims last;
  for (const uint64_t unused : choices.many("unused cache", it.batch, it.batch > 1 ? it.past : 0))
    last.push_back(it.past + it.tokens - 1 - static_cast<int64_t>(unused));
  draw.list(last, DType::int32);
  draw.integers(DType::int32, {}, {it.past + it.tokens});
  if (rotates) draw_rotation_tables(draw, it.past + it.tokens + 1, it.size);
  if (rotates) draw.flag("rotary_interleaved", false);
  if (choices.chance("a window", 25))
    draw.set("local_window_size", choices.between("window", 1, 4));
  if (choices.chance("capped", 20)) draw.real("softcap", {2, 30});
  draw.outputs = 3;
}

// What lies past a sample's own length is left open.
Term lengthened(Term x, int64_t length) {
  Dims rest = x.dims();
  rest[2] = length - rest[2];
  const Term open = x.owner().constant({x.dtype(), {}, std::vector{Bounded::undetermined(0)}});
  return concatenated({x, open.expanded(rest)}, 2);
}

// Of one sample: its result, its keys and its values. A first call may be padded at its end.
std::array<Term, 3> grouped_sample(const Call& in, const std::array<Term, 3>& all, int64_t sample,
                                   int64_t room) {
  const int64_t tokens = all[0].extent(2);
  const int64_t total = in.integers(kLastPositions)[sample] + 1;
  const int64_t past = in.integers(kTotalLength).front() == tokens ? 0 : total - tokens;
  if (total < 1 || total > room || past < 0 ||
      past > (in.has(kPastKeys) ? in.extents(kPastKeys, 4)[2] : 0))
    fail("seqlens_k must count the cached and the new tokens less one, not be {}", total - 1);
  std::array<Term, 3> own;
  for (size_t i = 0; i < own.size(); ++i) {
    own[i] = all[i].slice(0, sample, sample + 1).slice(2, 0, total - past);
    if (i < 2 && in.attributes.flag("do_rotary"))
      own[i] = rotated(own[i], in[kCosines], in[kSines], numbering(in.g, {total - past}, past),
                       in.attributes.flag("rotary_interleaved"));
  }
  const auto cache = [&](size_t input) {
    return past > 0 ? in[input].slice(0, sample, sample + 1).slice(2, 0, past) : Term();
  };
  const Attributes attributes = scale_of(in).over(
      {{"is_causal", 1},
       {"left_window_size", std::max<int64_t>(in.attributes.integer("local_window_size"), 0) - 1},
       {"softcap", in.attributes.real("softcap")}});
  const std::vector<Term> results = in.g.call(
      "Attention", {own[0], own[1], own[2], {}, cache(kPastKeys), cache(kPastValues)}, attributes);
  return {lengthened(results[0], tokens), lengthened(results[1], room),
          lengthened(results[2], room)};
}

std::vector<Term> group_query_attention_of(Call& in) {
  const int64_t batch = in.extents(0, 3)[0];
  const int64_t heads = heads_of(in);
  const int64_t key_heads = heads_of(in, "kv_num_heads");
  if (batch == 0 || in[kLastPositions].size() != batch || in[kTotalLength].size() != 1)
    fail("seqlens_k must have a number for each of {} samples, not shape {}", batch,
         bracketed(in[kLastPositions].dims()));
  if (in.has(1) != in.has(2) || in.has(kPastKeys) != in.has(kPastValues) ||
      (in.attributes.flag("do_rotary") && !(in.has(kCosines) && in.has(kSines))))
    fail("it lacks an input that goes with another");
  const Term packed = split_heads(in[0], heads + (in.has(1) ? 0 : 2 * key_heads));
  const std::array all{
      packed.slice(1, 0, heads),
      in.has(1) ? split_heads(in[1], key_heads) : packed.slice(1, heads, heads + key_heads),
      in.has(1) ? split_heads(in[2], key_heads)
                : packed.slice(1, heads + key_heads, packed.extent(1))};
  const int64_t room = std::max(in.integers(kTotalLength).front(),
                                in.has(kPastKeys) ? in.extents(kPastKeys, 4)[2] : 0);
  std::array<std::vector<Term>, 3> parts;
  for (int64_t sample = 0; sample < batch; ++sample) {
    const std::array<Term, 3> own = grouped_sample(in, all, sample, room);
    for (size_t i = 0; i < own.size(); ++i) parts[i].push_back(own[i]);
  }
  return {merge_heads(concatenated(parts[0], 0)), concatenated(parts[1], 0),
          concatenated(parts[2], 0)};
}

std::vector<AttributeSpec> masked_attention_attributes(std::vector<AttributeSpec> others) {
  others.insert(others.end(), {real_spec("mask_filter_value", -10000), integer_spec("num_heads"),
                               real_spec("scale", 0), flag_spec("unidirectional", false)});
  return others;
}

}  // namespace

Operator contrib_attention() {
  return contrib_operator(
      {.name = "com.microsoft.Attention",
       .dtypes = kContribFloats,
       .operands = {{"x"},
                    {"weights"},
                    omissible({"bias"}),
                    omissible(index_operand("mask_index", {DType::int32})),
                    omissible({"past"}),
                    omissible({"attention_bias"})},
       .attributes = masked_attention_attributes({{"qkv_hidden_sizes", AttributeType::integers}}),
       .draw = draw_projected_attention,
       .infer = infer_like_first<2>,
       .has_optional_outputs = true,
       .breaches = {breach::missing_attribute("num_heads"),
                    breach::longer(2, 0, "bias must have shape")}},
      projected_attention);
}

Operator multi_head_attention() {
  return contrib_operator(
      {.name = "com.microsoft.MultiHeadAttention",
       .dtypes = kContribFloats,
       .operands = {{"query"},
                    {"key"},
                    {"value"},
                    omissible({"bias"}),
                    omissible(index_operand("key_padding_mask", {DType::int32})),
                    omissible({"attention_bias"}),
                    omissible({"past_key"}),
                    omissible({"past_value"})},
       .attributes = masked_attention_attributes({}),
       .draw = draw_multi_head_attention,
       .infer = infer_like_first<3>,
       .has_optional_outputs = true,
       .breaches = {breach::missing_attribute("num_heads"),
                    breach::rank(0, 2, "must have rank 3")}},
      multi_head_attention_of);
}

Operator group_query_attention() {
  return contrib_operator(
      {.name = "com.microsoft.GroupQueryAttention",
       .dtypes = kContribFloats,
       .operands = {{"query"},
                    omissible({"key"}),
                    omissible({"value"}),
                    omissible({"past_key"}),
                    omissible({"past_value"}),
                    measured_operand("seqlens_k", {DType::int32}),
                    measured_operand("total_sequence_length", {DType::int32}),
                    omissible({"cos_cache"}),
                    omissible({"sin_cache"})},
       .attributes = {flag_spec("do_rotary", false), integer_spec("kv_num_heads"),
                      integer_spec("local_window_size", -1), integer_spec("num_heads"),
                      flag_spec("rotary_interleaved", false), real_spec("scale", 0),
                      real_spec("softcap", 0)},
       .draw = draw_group_query_attention,
       .infer = infer_like_first<3>,
       .has_optional_outputs = true,
       .breaches = {breach::missing_attribute("kv_num_heads"),
                    breach::first_element(kLastPositions, -7, "seqlens_k must count")}},
      group_query_attention_of);
}

Operator contrib_rotary_embedding() {
  return contrib_operator(
      {.name = "com.microsoft.RotaryEmbedding",
       .dtypes = kContribFloats,
       .operands =
           {{"x"}, index_operand("position_ids", {DType::int64}), {"cos_cache"}, {"sin_cache"}},
       .attributes = {flag_spec("interleaved", false), integer_spec("num_heads", 0),
                      integer_spec("rotary_embedding_dim", 0)},
       .draw = draw_contrib_rotary,
       .breaches = {breach::rank(0, 2, "rank 3 or more"),
                    breach::longer(3, 1, "sin_cache must have shape")}},
      contrib_rotation);
}

}  // namespace tensorvet::ops
