#include <algorithm>

#include "ops/contrib/contrib.hpp"
#include "ops/core/axes.hpp"
#include "ops/quantization/products.hpp"

namespace tensorvet::ops {
namespace {

// transBatch moves the first axis to the place before the last, and trans then swaps the last two.
Dims permutation_of(const Attributes& attributes, char side, int64_t rank) {
  Dims perm = counting(rank);
  if (rank > 2 && attributes.flag(formatted("transBatch{}", side)))
    std::rotate(perm.begin(), perm.begin() + 1, perm.end() - 1);
  if (rank > 1 && attributes.flag(formatted("trans{}", side)))
    std::swap(perm.back(), perm[rank - 2]);
  return perm;
}

void draw_fused_matmul(Draw& draw) {
  const auto [a, b] = draw_matrix_shapes(draw);
  for (const auto& [side, used] : {std::pair('A', a), std::pair('B', b)}) {
    const bool may_turn_batch = a.size() > 2 && a.size() == b.size();
    Attributes flags;
    flags.set(formatted("trans{}", side),
              draw.flag(side == 'A' ? "transA" : "transB", false) ? 1 : 0);
    flags.set(
        formatted("transBatch{}", side),
        may_turn_batch && draw.flag(side == 'A' ? "transBatchA" : "transBatchB", false) ? 1 : 0);
    const Dims perm = permutation_of(flags, side, std::ssize(used));
    Dims dims(used.size());
    for (size_t axis = 0; axis < used.size(); ++axis) dims[perm[axis]] = used[axis];
    draw.data(dims);
  }
  draw.real("alpha", {0.125, 2, -0.3});
}

// alpha may scale the sum or a factor.
std::vector<Term> turned_product(Call& in) {
  const auto used = [&](size_t input, char side) {
    return in[input].transposed(permutation_of(in.attributes, side, in[input].rank()));
  };
  const Term a = used(0, 'A');
  const Term b = used(1, 'B');
  // A runtime may scale the product last.
  const Term doubt = doubt_of_overflow(matrix_product(a.widened(), b.widened()), 1);
  return {matrix_product(a * in.real("alpha"), b) + doubt.as(a.dtype())};
}

// All the inputs after `a`.
void draw_weights_and_scales(Draw& draw, DType weights, const Dims& b, bool has_scale_of_a) {
  const Dims granularity = b.size() == 2 ? draw_granularity(draw, b[1]) : Dims{};
  draw_quantized(draw, weights, b);
  if (has_scale_of_a) draw_scale(draw, DType::float32, {});
  draw_scale(draw, DType::float32, granularity);
  if (has_scale_of_a && draw.gives("a_zero_point given", 70))
    draw_quantized(draw, draw.dtype(), {});
  if (draw.gives("b_zero_point given", 70)) draw_quantized(draw, weights, granularity);
  if (draw.gives("bias given")) draw.tensor(DType::float32, {b.back()}, Values::moderate);
}

template <bool kIsDynamic>
void draw_quantized_matmul(Draw& draw) {
  const auto [a, b] = draw_matrix_shapes(draw);
  if (kIsDynamic) {
    draw.tensor(draw.dtype(), a, draw.mostly(Values::moderate));
  } else {
    draw_quantized(draw, draw.dtype(), a);
  }
  draw_weights_and_scales(draw, draw.any_dtype("dtype of b", kBytes), b, !kIsDynamic);
}

Term scaled_product(Term steps, Term scale, Term b, Term b_scale, Term b_zero_point, Term bias) {
  const Term sums = matrix_product(
      steps, less_zero_point(b, per_row_or_column(b_zero_point, false), DType::float32));
  return plus_if_given(
      (sums * (scale.widened() * per_row_or_column(b_scale, false).widened())).as(scale.dtype()),
      bias);
}

// The steps stay reals, so that one which may round either way costs only its own share.
std::vector<Term> dynamically_quantized_product(Call& in) {
  const auto [scale, zero_point] = dynamic_range_of(in[0]);
  const Term steps = (in[0] / scale).then("Round").then("Clip", {-zero_point, 255 - zero_point});
  return {scaled_product(steps, scale, in[1], in[2], in[3], in[4])};
}

enum NBitsInput : uint8_t { kCodes = 1, kBlockScales, kZeroPoints, kGroupIndices, kNBitsBias };

void draw_matmul_nbits(Draw& draw) {
  Choices& choices = draw.choices();
  const int64_t bits = choices.pick("bits", std::array{4, 8, 2});
  const int64_t block_size = choices.pick("block_size", std::array{16, 32, 64, 128});
  const int64_t blocks = draw.few("blocks", 3);
  const int64_t k =
      blocks * block_size -
      (choices.chance("a partial block", 30) ? choices.between("short by", 1, 15) : 0);
  draw.few("room for a block", 16);
  const int64_t n = std::min<int64_t>(draw.positive_extent(), 300);
  Dims a = draw.shape(1, 2);
  for (int64_t& extent : a) extent = std::min<int64_t>(extent, a.size() == 1 ? 130 : 17);
  a.push_back(k);
  draw.attributes = {{"K", k}, {"N", n}, {"block_size", block_size}};
  draw.set("bits", bits, 4);
  draw.set("accuracy_level", choices.pick("accuracy_level", std::array{0, 4, 1, 2, 3}), 0);
  draw.tensor(draw.dtype(), a, draw.mostly(Values::moderate));
  draw_quantized(draw, DType::uint8, {n, blocks, block_size * bits / 8});
  draw_scale(draw, draw.dtype(), {n, blocks});
  if (draw.gives("zero_points given")) {
    choices.chance("unpacked zero points", 25)
        ? draw.spread(draw.dtype(), {n, blocks}, 0, (1 << bits) - 1, 6)
        : draw_quantized(draw, DType::uint8, {n, parts_in(blocks * bits, 8)});
  }
  draw.omit();
  if (draw.gives("bias given", 35)) draw.tensor(draw.dtype(), {n}, Values::moderate);
}

// [N, K]
Term dequantized_weights(const Call& in) {
  const int64_t k = integer_at_least(in.attributes, "K", 1);
  const int64_t n = integer_at_least(in.attributes, "N", 1);
  const int64_t block_size = integer_at_least(in.attributes, "block_size", 16);
  const int64_t bits = in.attributes.integer("bits");
  if (bits != 2 && bits != 4 && bits != 8) fail("attribute bits must be 2, 4 or 8, not {}", bits);
  require_a_modest_table(std::max(k, block_size), 1);
  const int64_t blocks = parts_in(k, block_size);
  const auto codes = [&](Term packed, int64_t count) {
    return packed.then("Unpack", {in.g.integers({}, {count})}, {{"bits", bits}}).as(in[0].dtype());
  };
  const Term given = in[kZeroPoints];
  const Term zeros =
      !given ? like(in[0], 1 << (bits - 1))
      : given.dtype() == DType::uint8
          ? codes(given.reshaped({n, parts_in(blocks * bits, 8)}), blocks).unsqueezed({2})
          : given.reshaped({n, blocks, 1});
  const Term steps =
      codes(in.shaped(kCodes, {n, blocks, block_size * bits / 8}), block_size) - zeros;
  return (steps * in[kBlockScales].reshaped({n, blocks, 1}))
      .reshaped({n, blocks * block_size})
      .slice(1, 0, k);
}

// Each level lets the runtime narrow `a`: to float16, to bfloat16, or block by block to int8.
Term narrowed_for_level(const Call& in) {
  const Term a = in[0];
  const int64_t level = in.attributes.integer("accuracy_level");
  if (level < 2 || a.size() == 0) return a;
  if (level < 4)
    return a * in.g.number(1, a.dtype(), 3 * (level == 2 ? kFloat16 : kBFloat16).unit_roundoff());
  const int64_t k = a.extent(-1);
  const int64_t block_size = in.attributes.integer("block_size");
  const int64_t blocks = parts_in(k, block_size);
  const Term whole = a.reshaped({a.size() / k, k})
                         .padded(1, 0, blocks * block_size - k)
                         .reshaped({a.size() / k, blocks, block_size});
  const Term half_a_step = whole.then("Abs").then("ReduceMax", {in.g.list({2})}) / 253;
  return (whole + anything_within(half_a_step))
      .reshaped({a.size() / k, blocks * block_size})
      .slice(1, 0, k)
      .reshaped(a.dims());
}

std::vector<Term> product_with_blocks(Call& in) {
  require_min_rank("a", Shape(in[0].dims()), 1);
  const Term weights = dequantized_weights(in);
  return {plus_if_given(matrix_product(narrowed_for_level(in), weights.flipped()),
                        in.shaped(kNBitsBias, {weights.extent(0)}))};
}

}  // namespace

Operator fused_matmul() {
  return contrib_operator(
      {.name = "com.microsoft.FusedMatMul",
       .dtypes = kFloats,
       .operands = {{"a"}, {"b"}},
       .attributes = {real_spec("alpha", 1), flag_spec("transA", false), flag_spec("transB", false),
                      flag_spec("transBatchA", false), flag_spec("transBatchB", false)},
       .draw = draw_fused_matmul,
       .breaches = {breach::rank(1, 0, "rank 1 or more")}},
      turned_product);
}

Operator dynamic_quantize_matmul() {
  return contrib_operator({.name = "com.microsoft.DynamicQuantizeMatMul",
                           .dtypes = {DType::float32},
                           .operands = {{"a"},
                                        parameter_operand("b", kBytes),
                                        {"b_scale"},
                                        omissible(parameter_operand("b_zero_point", kBytes)),
                                        omissible({"bias"})},
                           .draw = draw_quantized_matmul<true>,
                           .breaches = {breach::longer(0, -1, "inner extents")}},
                          dynamically_quantized_product);
}

Operator matmul_integer_to_float() {
  constexpr DTypeSet kReals{DType::float32, DType::float16};
  return contrib_operator(
      {.name = "com.microsoft.MatMulIntegerToFloat",
       .dtypes = kBytes,
       .operands = {{"a"},
                    parameter_operand("b", kBytes),
                    parameter_operand("a_scale", kReals),
                    parameter_operand("b_scale", kReals),
                    omissible({"a_zero_point"}),
                    omissible(parameter_operand("b_zero_point", kBytes)),
                    omissible(parameter_operand("bias", kReals))},
       .draw = draw_quantized_matmul<false>,
       .infer = [](const Inference& in) { return types_of_body(in, {in[2].dtype}); },
       .breaches = {breach::longer(0, -1, "inner extents")}},
      [](Call& in) -> std::vector<Term> {
        const Term steps = less_zero_point(in[0], per_row_or_column(in[4], false), DType::float32);
        return {scaled_product(steps, per_row_or_column(in[2], false), in[1], in[3], in[5], in[6])};
      });
}

Operator matmul_nbits() {
  return contrib_operator(
      {.name = "com.microsoft.MatMulNBits",
       .dtypes = kContribFloats,
       .operands = {{"a"},
                    parameter_operand("b", {DType::uint8}),
                    {"scales"},
                    omissible(
                        parameter_operand("zero_points", kContribFloats | DTypeSet{DType::uint8})),
                    omissible(index_operand("g_idx", {DType::int32})),
                    omissible({"bias"})},
       .attributes = {integer_spec("K"), integer_spec("N"), integer_spec("accuracy_level", 0),
                      integer_spec("bits", 4), integer_spec("block_size")},
       .draw = draw_matmul_nbits,
       .infer =
           [](const Inference& in) {
             if (in.has(kGroupIndices)) fail("the reference does not take g_idx");
             return infer_like_first<1>(in);
           },
       .breaches = {breach::attribute("bits", 3, "must be 2, 4 or 8"),
                    breach::longer(kCodes, 1, "b must have shape")}},
      product_with_blocks);
}

}  // namespace tensorvet::ops
