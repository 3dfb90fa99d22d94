#include "ops/contrib/contrib.hpp"

namespace tensorvet::ops {
namespace {

constexpr float kContribEpsilon = 1e-12F;

void draw_contrib_epsilon(Draw& draw) { draw.real("epsilon", {1e-5, 1e-6, 0.1}); }

Attributes epsilon_of(const Call& in) { return {{"epsilon", in.attributes.real("epsilon")}}; }

template <bool kCentred>
void draw_skip_layer_norm(Draw& draw) {
  const Dims dims = draw_tokens(draw);
  const Values range = draw.mostly(Values::moderate);
  draw.tensor(draw.dtype(), dims, range);
  draw.tensor(draw.dtype(),
              draw.choices().chance("one skip", 20) ? Dims{1, dims[1], dims[2]} : dims, range);
  draw.tensor(draw.dtype(), {dims[2]}, range);
  for (int i = kCentred ? 0 : 1; i < 2; ++i) {
    if (draw.gives("vector given", 60)) draw.tensor(draw.dtype(), {dims[2]}, range);
  }
  draw_contrib_epsilon(draw);
  if (!draw.choices().chance("sum wanted", 35)) return;
  draw.outputs = 4;
  draw.omitted_outputs = {1, 2};
}

// Only training has a use for the statistics, and the runtime gives none.
template <bool kCentred>
std::vector<Term> normalized_sum(Call& in) {
  require_min_rank("x", Shape(in[0].dims()), 2);
  const Dims row{in[0].extent(-1)};
  const Term sum = plus_if_given(in[0] + in[1], in.shaped(kCentred ? 4 : 3, row));
  const Term y = kCentred ? sum.then("LayerNormalization", {in.shaped(2, row), in.shaped(3, row)},
                                     epsilon_of(in))
                          : sum.then("RMSNormalization", {in.shaped(2, row)}, epsilon_of(in));
  const Term open = in.g.constant({DType::float32, {}, std::vector{Bounded::undetermined(0)}})
                        .expanded(sum.sum({-1}).dims());
  return {y, open, open, sum};
}

template <bool kCentred>
Operator skip_layer_norm(std::string_view name) {
  std::vector<Operand> operands{
      {"x"}, {"skip"}, {"gamma"}, omissible({"beta"}), omissible({"bias"})};
  if (!kCentred) operands.erase(operands.begin() + 3);
  return contrib_operator(
      {.name = name,
       .dtypes = kContribFloats,
       .operands = std::move(operands),
       .attributes = {real_spec("epsilon", kContribEpsilon)},
       .draw = draw_skip_layer_norm<kCentred>,
       .infer =
           [](const Inference& in) {
             return types_of_body(in, {in[0].dtype, DType::float32, DType::float32, in[0].dtype});
           },
       .has_optional_outputs = true,
       .breaches = {breach::longer(2, 0, "gamma must have shape")}},
      normalized_sum<kCentred>);
}

enum EmbeddingInput : uint8_t {
  kWordIds,
  kSegmentIds,
  kWords,
  kPositions,
  kSegments,
  kGamma,
  kBeta,
  kPadding,
  kPositionIds
};

void draw_embed_layer_norm(Draw& draw) {
  Choices& choices = draw.choices();
  const int64_t words = draw.few("words", 5);
  const Dims dims = draw_tokens(draw);
  const Dims ids{dims[0], dims[1]};
  const int64_t positions = dims[1] + choices.between("spare positions", 0, 2);
  const auto add = [&, range = draw.mostly(Values::moderate)](const Dims& own) {
    draw.tensor(draw.dtype(), own, range);
  };
  draw.indices(DType::int32, ids, words);
  const bool has_segments = draw.gives("segments given", 70);
  if (has_segments) draw.indices(DType::int32, ids, 2);
  add({words, dims[2]});
  add({positions, dims[2]});
  has_segments ? add({2, dims[2]}) : draw.omit();
  add({dims[2]});
  add({dims[2]});
  if (draw.gives("mask given"))
    draw.integers(DType::int32, ids, mask_of_lengths(draw.lengths(dims[0], dims[1]), dims[1]));
  if (draw.gives("position_ids given", 30)) draw.indices(DType::int32, ids, positions);
  draw_contrib_epsilon(draw);
  draw.outputs = choices.chance("sum wanted", 30) ? 3 : 2;
}

std::vector<Term> normalized_embeddings(Call& in) {
  const Dims ids = in.extents(kWordIds, 2);
  const Dims row{in.extents(kWords, 2)[1]};
  if (in.has(kSegmentIds) != in.has(kSegments))
    fail("segment_ids and segment_embedding must be given together");
  Term sum = in[kWords].gathered(0, in[kWordIds]) +
             in[kPositions].gathered(
                 0, in.has(kPositionIds) ? in[kPositionIds] : numbering(in.g, {ids[1]}));
  if (in.has(kSegments)) sum = sum + in[kSegments].gathered(0, in.shaped(kSegmentIds, ids));
  const Term lengths =
      in.has(kPadding)
          ? is_equal(in.shaped(kPadding, ids), 1).as(DType::int32).sum({1}).reshaped({ids[0]})
          : in.g.filled({ids[0]}, 0, DType::int32);
  return {sum.then("LayerNormalization", {in.shaped(kGamma, row), in.shaped(kBeta, row)},
                   epsilon_of(in)),
          lengths, sum};
}

}  // namespace

Operator skip_layer_normalization() {
  return skip_layer_norm<true>("com.microsoft.SkipLayerNormalization");
}

Operator skip_simplified_layer_normalization() {
  return skip_layer_norm<false>("com.microsoft.SkipSimplifiedLayerNormalization");
}

Operator rms_normalization();

// RMSNormalization, under the name that it had before ONNX took it.
Operator simplified_layer_normalization() {
  Operator op = rms_normalization();
  op.name = "com.microsoft.SimplifiedLayerNormalization";
  op.domain = kContribDomain;
  op.gradient = nullptr;
  return op;
}

Operator embed_layer_normalization() {
  const auto ids = [](std::string_view name) { return index_operand(name, {DType::int32}); };
  return contrib_operator(
      {.name = "com.microsoft.EmbedLayerNormalization",
       .dtypes = {DType::float32, DType::float16},
       .operands = {ids("input_ids"),
                    omissible(ids("segment_ids")),
                    {"word_embedding"},
                    {"position_embedding"},
                    omissible({"segment_embedding"}),
                    {"gamma"},
                    {"beta"},
                    omissible(ids("mask")),
                    omissible(ids("position_ids"))},
       .attributes = {real_spec("epsilon", kContribEpsilon), integer_spec("mask_index_type")},
       .draw = draw_embed_layer_norm,
       .infer =
           [](const Inference& in) {
             return types_of_body(in, {in[kWords].dtype, DType::int32, in[kWords].dtype});
           },
       .has_optional_outputs = true,
       .breaches = {breach::first_element(kWordIds, 1000000, "out of range"),
                    breach::longer(kGamma, 0, "gamma must have shape")},
       .lookups = {{kWordIds, kWords}, {kSegmentIds, kSegments}, {kPositionIds, kPositions}}},
      normalized_embeddings);
}

}  // namespace tensorvet::ops
