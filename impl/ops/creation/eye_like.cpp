#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

DType dtype_of_eye(const Attributes& attributes, DType input) {
  return attributes.has("dtype") ? dtype_attribute(attributes, "dtype", kCommonDTypes) : input;
}

void draw_eye_like(Draw& draw) {
  const Dims dims = draw.shape(2, 2);
  draw.data(dims);
  const bool is_below = draw.choices().chance("below", 45);
  const int64_t distance = draw.choices().between("k", 0, 1 + dims[is_below ? 0 : 1]);
  draw.set("k", is_below ? -distance : distance, 0);
  if (draw.choices().chance("dtype given", 40))
    draw.set("dtype", onnx_code(draw.any_dtype("result dtype", kCommonDTypes)));
}

std::vector<Term> eye(Call& in) {
  const Dims dims = in.extents(0, 2);
  require_a_modest_table(std::max(dims[0], dims[1]), 1);
  const Term diagonals = numbering(in.g, {1, dims[1]}) - numbering(in.g, {dims[0], 1});
  return {is_equal(diagonals, in.g.integers({}, {in.attributes.integer("k")}))
              .as(dtype_of_eye(in.attributes, in[0].dtype()))};
}

}  // namespace

Operator eye_like() {
  return composed({.name = "EyeLike",
                   .dtypes = kCommonDTypes,
                   .operands = {{"x"}},
                   .attributes = {integer_spec("dtype"), integer_spec("k", 0)},
                   .draw = draw_eye_like,
                   .infer =
                       [](const Inference& in) {
                         return types_of_body(in, {dtype_of_eye(in.attributes, in[0].dtype)});
                       },
                   .breaches = {breach::rank(0, 3, "must have rank 2"),
                                breach::attribute("dtype", 8, "string")}},
                  eye);
}

}  // namespace tensorvet::ops
