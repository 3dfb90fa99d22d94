#include <algorithm>

#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::ops {
namespace {

Dims permuted(const Dims& items, const Dims& perm) {
  Dims result;
  for (const int64_t axis : perm) result.push_back(items[axis]);
  return result;
}

void draw_transpose(Draw& draw) {
  const Dims dims = draw.shape();
  draw.data(dims);
  if (draw.choices().chance("perm given", 80)) {
    draw.attributes.set("perm", draw.shuffled(counting(std::ssize(dims))));
  }
}

void reverse_axes_by_default(const Inference& in, Attributes& attributes) {
  if (attributes.has("perm") || !in[0].shape.has_rank()) return;
  Dims perm = counting(in[0].shape.rank());
  std::ranges::reverse(perm);
  attributes.set("perm", perm);
}

std::vector<TensorType> infer_transpose(const Inference& in) {
  if (!in.attributes.has("perm")) return {{in[0].dtype, Shape::unknown_rank()}};
  const auto& perm = in.attributes.get<Dims>("perm");
  const Shape shape = in[0].shape.has_rank() ? in[0].shape : Shape::of_rank(std::ssize(perm));
  if (!std::ranges::is_permutation(perm, counting(shape.rank()))) {
    fail("perm must name each axis of rank {} once, not {}", shape.rank(), bracketed(perm));
  }
  return {{in[0].dtype, Shape(permuted(shape.extents(), perm))}};
}

void evaluate_transpose(const Evaluation& in) {
  const Dims strides = permuted(row_major_strides(in[0].dims), in.attributes.get<Dims>("perm"));
  in.output().elements = in[0].take(strided_offsets(in.output().dims, strides));
}

std::optional<InputAxes> axis_of_transpose(const Inference& in, const Dims& /*result*/,
                                           int64_t axis) {
  return InputAxes{{0, in.attributes.get<Dims>("perm")[axis]}};
}

}  // namespace

Operator transpose() {
  return {.name = "Transpose",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}},
          .attributes = {{"perm", AttributeType::integers}},
          .draw = draw_transpose,
          .infer = infer_transpose,
          .evaluate = evaluate_transpose,
          .derive_attributes = reverse_axes_by_default,
          .gradient = gradient_of_copying,
          .breaches = {breach::first_entry("perm", 40, "each axis")},
          .moves = Moves::copying,
          .independence = axis_of_transpose};
}

}  // namespace tensorvet::ops
