#include "ops/core/axes.hpp"
#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

void draw_compress(Draw& draw) {
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  int64_t length = element_count(dims);
  if (draw.choices().chance("axis given", 65)) {
    const int64_t axis = draw.axis(rank);
    length = dims[axis];
    draw.set("axis", draw.spelled(axis, rank));
  }
  if (draw.choices().chance("short condition", 25))
    length -= draw.choices().between("shorter by", 0, length);
  draw.indices(DType::boolean, {length}, 2);
}

std::vector<Term> compressed(Call& in) {
  require_min_rank("x", Shape(in[0].dims()), 1);
  in.extents(1, 1);
  const bool has_axis = in.attributes.has("axis");
  const Term x = has_axis ? in[0] : in[0].reshaped({in[0].size()});
  const Reals condition = in.reals(1);
  Dims kept = counting(std::ssize(condition));
  std::erase_if(kept, [&](int64_t i) { return condition[i] == 0; });
  return {x.gathered(has_axis ? in.attributes.integer("axis") : 0, in.g.list(kept))};
}

}  // namespace

Operator compress() {
  const Operand condition{.name = "condition",
                          .role = Operand::Role::condition,
                          .dtypes = {DType::boolean},
                          .is_measured = true};
  return differentiable({.name = "Compress",
                         .dtypes = kCommonDTypes,
                         .operands = {{"x"}, condition},
                         .attributes = {integer_spec("axis")},
                         .draw = draw_compress,
                         .breaches = {breach::axis(), breach::rank(1, 2, "must have rank 1")},
                         .moves = Moves::copying,
                         .selects_by_value = true},
                        compressed);
}

}  // namespace tensorvet::ops
