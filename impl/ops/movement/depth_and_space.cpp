#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

// In mode DCR a channel's number has the place in a block first, and in CRD last.

namespace tensorvet::ops {
namespace {

template <bool kToSpace>
void draw_blocks(Draw& draw) {
  const int64_t block = draw.few("blocksize", 3);
  Dims x = draw.shape(4, 4);
  x[kToSpace ? 1 : 2] *= block;
  x[kToSpace ? 1 : 3] *= block;
  draw.data(x);
  draw.set("blocksize", block);
  if (kToSpace || draw.takes_form("a mode", 28)) draw.word("mode", {"DCR", "CRD"});
}

int64_t block_of(const Call& in) {
  const int64_t block = integer_at_least(in.attributes, "blocksize", 1);
  require_a_modest_table(block, block);
  return block;
}

std::vector<Term> moved_to_space(Call& in) {
  const Dims x = in.extents(0, 4);
  const int64_t block = block_of(in);
  if (x[1] % (block * block) != 0)
    fail("the square of blocksize must divide the {} channels, not be {}", x[1], block * block);
  const int64_t depth = x[1] / (block * block);
  const Term blocks =
      in.word("mode") == "DCR"
          ? in[0].reshaped({x[0], block, block, depth, x[2], x[3]}).transposed({0, 3, 4, 1, 5, 2})
          : in[0].reshaped({x[0], depth, block, block, x[2], x[3]}).transposed({0, 1, 4, 2, 5, 3});
  return {blocks.reshaped({x[0], depth, x[2] * block, x[3] * block})};
}

std::vector<Term> moved_to_depth(Call& in) {
  const Dims x = in.extents(0, 4);
  const int64_t block = block_of(in);
  if (x[2] % block != 0 || x[3] % block != 0)
    fail("blocksize must divide the height and the width of {}, not be {}", bracketed(x), block);
  return {
      in[0]
          .reshaped({x[0], x[1], x[2] / block, block, x[3] / block, block})
          .transposed(in.word("mode") == "DCR" ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4})
          .reshaped({x[0], x[1] * block * block, x[2] / block, x[3] / block})};
}

Operator block_mover(std::string_view name, void (*draw)(Draw&), Formula body) {
  return differentiable(
      {.name = name,
       .dtypes = kCommonDTypes,
       .operands = {{"x"}},
       .attributes = {integer_spec("blocksize"), word_spec("mode", {"DCR", "CRD"})},
       .draw = draw,
       .breaches = {breach::missing_attribute("blocksize"), breach::rank(0, 3, "must have rank 4"),
                    breach::attribute("blocksize", -2, "must be at least 1")},
       .moves = Moves::copying},
      body);
}

}  // namespace

Operator depth_to_space() { return block_mover("DepthToSpace", draw_blocks<true>, moved_to_space); }

Operator space_to_depth() {
  return block_mover("SpaceToDepth", draw_blocks<false>, moved_to_depth);
}

}  // namespace tensorvet::ops
