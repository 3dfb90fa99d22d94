#include "ops/attention/heads.hpp"
#include "ops/core/axes.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

enum RotaryInput : uint8_t { kRotated, kCosines, kSines, kPositionIds };

Heads rotated_heads(const Shape& x, const Attributes& attributes) {
  return Heads::of("x", x, attributes, "num_heads");
}

int64_t rotated_length(const Heads& x, const Attributes& attributes) {
  const int64_t length = integer_at_least(attributes, "rotary_embedding_dim", 0);
  return length == 0 ? x.size : length;
}

void draw_rotary(Draw& draw) {
  Choices& choices = draw.choices();
  Dims dims = draw.shape(3, 4);
  dims.back() += dims.back() % 2;
  if (dims.size() == 3) draw.set("num_heads", draw.divisor("num_heads", dims.back() / 2));
  const Heads x = rotated_heads(Shape(dims), draw.attributes);
  const bool is_partial = x.size > 0 && choices.chance("partial", 40);
  const int64_t pairs = is_partial ? choices.between("pairs", 1, x.size / 2) : x.size / 2;
  draw.set("rotary_embedding_dim", is_partial ? 2 * pairs : 0, 0);
  draw.flag("interleaved", false);
  draw.data(dims);
  const bool has_ids = choices.chance("position_ids given", 55);
  const Dims cache =
      has_ids
          ? Dims{std::max<int64_t>(x.tokens, 1) + choices.between("spare positions", 0, 3), pairs}
          : Dims{x.batch, x.tokens, pairs};
  draw.tensor(draw.dtype(), cache, Values::small);
  draw.tensor(draw.dtype(), cache, Values::small);
  if (!has_ids) return;
  const std::vector<uint64_t> ids = choices.many("position", x.batch * x.tokens, cache[0] - 1);
  draw.integers(DType::int64, {x.batch, x.tokens}, Dims(ids.begin(), ids.end()));
}

std::vector<TensorType> infer_rotary(const Inference& in) {
  if (!in[kRotated].shape.has_rank()) return {{in[kRotated].dtype, in[kRotated].shape}};
  const Heads x = rotated_heads(in[kRotated].shape, in.attributes);
  const int64_t length = rotated_length(x, in.attributes);
  if (x.size != Shape::kUnknown && (x.size % 2 != 0 || length % 2 != 0 || length > x.size)) {
    fail("an even part of an even head must be rotated, not {} of {}", length, x.size);
  }
  const int64_t pairs = length == Shape::kUnknown ? length : length / 2;
  const Shape cache(in.has(kPositionIds) ? Dims{Shape::kUnknown, pairs}
                                         : Dims{x.batch, x.tokens, pairs});
  require_shape("cos_cache", in[kCosines].shape, cache);
  require_shape("sin_cache", in[kSines].shape, merge(cache, in[kCosines].shape));
  if (in.has(kPositionIds))
    require_shape("position_ids", in[kPositionIds].shape, Shape({x.batch, x.tokens}));
  return {{in[kRotated].dtype, in[kRotated].shape}};
}

// The two places in a head that turn together.
std::pair<int64_t, int64_t> places_of_pair(int64_t pair, int64_t pairs,
                                           const Attributes& attributes) {
  return attributes.flag("interleaved") ? std::pair(2 * pair, 2 * pair + 1)
                                        : std::pair(pair, pairs + pair);
}

void evaluate_rotary(const Evaluation& in) {
  const RealMath math(in[kRotated].dtype, in.arithmetic);
  const Heads x = rotated_heads(Shape(in[kRotated].dims), in.attributes);
  const int64_t pairs = rotated_length(x, in.attributes) / 2;
  const std::vector<Bounded> cosines = in.loaded(kCosines);
  const std::vector<Bounded> sines = in.loaded(kSines);
  std::vector<Bounded> y = in.loaded(kRotated);
  for (int64_t token = 0; !y.empty() && token < x.batch * x.tokens; ++token) {
    const int64_t row = in.has(kPositionIds) ? in[kPositionIds].as<Signed>()[token].value : token;
    if (in.has(kPositionIds) && (row < 0 || row >= in[kCosines].dims[0]))
      fail("position {} is out of range for a cache of {}", row, in[kCosines].dims[0]);
    for (int64_t i = 0; i < x.heads * pairs; ++i) {
      const auto [first, second] = places_of_pair(i % pairs, pairs, in.attributes);
      Bounded* head = &y[x.start(token / x.tokens, i / pairs, token % x.tokens)];
      const Bounded& cosine = cosines[row * pairs + i % pairs];
      const Bounded& sine = sines[row * pairs + i % pairs];
      const Bounded real = math.subtract(math.intermediate_product(cosine, head[first]),
                                         math.intermediate_product(sine, head[second]));
      head[second] = math.store(math.add(math.intermediate_product(sine, head[first]),
                                         math.intermediate_product(cosine, head[second])));
      head[first] = math.store(real);
    }
  }
  in.output().elements = std::move(y);
  if (in.has(kPositionIds)) in.output().loosen(in[kPositionIds].least_certainty());
}

void gradient_of_rotary(Backward& g) {
  if (g[kRotated].size() == 0) return;
  g.give(kRotated, g.head().then("RotaryEmbedding", {g[kCosines], -g[kSines], g[kPositionIds]},
                                 g.attributes()));
  const Heads layout = rotated_heads(Shape(g[kRotated].dims()), g.attributes());
  const int64_t pairs = rotated_length(layout, g.attributes()) / 2;
  Dims firsts(pairs);
  Dims seconds(pairs);
  for (int64_t pair = 0; pair < pairs; ++pair)
    std::tie(firsts[pair], seconds[pair]) = places_of_pair(pair, pairs, g.attributes());
  const auto part = [&](Term whole, const Dims& places) {
    return layout.unpack(whole).gathered(3, g.list(places));
  };
  const auto give_cache = [&](size_t input, Term terms) {
    Term positions = numbering(g, g[input].dims());
    if (g.has(kPositionIds)) positions = positions.then("Gather", {g[kPositionIds]});
    g.give(input,
           sum_by_position(terms, positions.reshaped({layout.batch, 1, layout.tokens, pairs}),
                           g[input].size())
               .reshaped(g[input].dims()));
  };
  const Term x = g[kRotated];
  give_cache(kCosines,
             part(g.head(), firsts) * part(x, firsts) + part(g.head(), seconds) * part(x, seconds));
  give_cache(kSines,
             part(g.head(), seconds) * part(x, firsts) - part(g.head(), firsts) * part(x, seconds));
}

}  // namespace

Operator rotary_embedding() {
  return {.name = "RotaryEmbedding",
          .dtypes = {DType::float32, DType::float16, DType::bfloat16},
          .operands = {{"x"},
                       {"cos_cache"},
                       {"sin_cache"},
                       omissible(index_operand("position_ids", {DType::int64}))},
          .attributes = {flag_spec("interleaved", false), integer_spec("num_heads"),
                         integer_spec("rotary_embedding_dim", 0)},
          .draw = draw_rotary,
          .infer = infer_rotary,
          .evaluate = evaluate_rotary,
          .gradient = gradient_of_rotary,
          .breaches = {breach::rank(kRotated, 5, "rank 3 or 4"),
                       breach::attribute("rotary_embedding_dim", 1000003, "even part"),
                       breach::longer(kSines, -1, "sin_cache must have shape"),
                       breach::first_element(kPositionIds, -7, "out of range").when(has_results)}};
}

}  // namespace tensorvet::ops
