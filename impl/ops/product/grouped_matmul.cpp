#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

void draw_grouped_matmul(Draw& draw) {
  const int64_t groups = draw.few("groups", 4);
  const int64_t selections = draw.few("selections", 3);
  const Dims x = draw.shape(2, 2);
  const int64_t columns = draw.extent();
  draw.data(x);
  draw.data(draw.flag("transB", false) ? Dims{groups, columns, x[1]} : Dims{groups, x[1], columns});
  draw.indices(draw.any_dtype("index dtype", kIndexDTypes), {x[0], selections}, groups);
  if (draw.gives("bias given")) draw.data({groups, columns});
}

// Each row meets every group, which takes less room than a matrix for each selection would.
std::vector<Term> products_with_groups(Call& in) {
  const Dims x = in.extents(0, 2);
  in.extents(1, 3);
  const Term weights = in.attributes.integer("transB") != 0 ? in[1].flipped() : in[1];
  const Term groups = in.shaped(2, {x[0], in.extents(2, 2)[1]});
  const int64_t columns = weights.extent(2);
  Term all = matrix_product(in[0], weights).transposed({1, 0, 2});
  if (in.has(3)) all = all + in.shaped(3, {weights.extent(0), columns});
  return {all.then("GatherElements",
                   {groups.unsqueezed({2}).expanded({x[0], groups.extent(1), columns})},
                   {{"axis", 1}})};
}

}  // namespace

Operator grouped_matmul() {
  return differentiable(
      {.name = "GroupedMatMul",
       .dtypes = kFloats,
       .operands = {{"x"}, {"weights"}, index_operand("group_indices"), omissible({"bias"})},
       .attributes = {integer_spec("transB", 0)},
       .draw = draw_grouped_matmul,
       .breaches = {breach::longer(0, 1, "inner extents"),
                    breach::longer(3, 0, "bias must have shape")}},
      products_with_groups);
}

}  // namespace tensorvet::ops
