#include "base/checked.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/core/remap.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

void draw_tile(Draw& draw) {
  const Dims dims = draw.shape();
  draw.data(dims);
  Dims repeats(dims.size());
  for (int64_t& each : repeats) each = draw.extent();
  draw.list(repeats);
}

std::vector<TensorType> infer_tile(const Inference& in) {
  const Shape& shape = in[0].shape;
  const std::optional<Dims>& repeats = in[1].values;
  if (!shape.has_rank()) return {{in[0].dtype, shape}};
  if (!in[1].shape.admits({shape.rank()})) {
    fail("repeats must have one entry for each axis of {}, not shape {}", to_string(shape),
         to_string(in[1].shape));
  }
  if (!repeats) return {{in[0].dtype, Shape::of_rank(shape.rank())}};
  Dims extents = shape.extents();
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int64_t times = (*repeats)[axis];
    if (times < 0) fail("repeats must not be negative, as in {}", bracketed(*repeats));
    if (extents[axis] != Shape::kUnknown || times == 0)
      extents[axis] = checked_multiply(extents[axis], times, "an extent");
  }
  return {{in[0].dtype, Shape(extents)}};
}

void evaluate_tile(const Evaluation& in) {
  const Dims& dims = in[0].dims;
  in.output().elements = in[0].take(
      remap_axes(dims, in.output().dims, [&](int64_t axis, int64_t i) { return i % dims[axis]; }));
}

}  // namespace

Operator tile() {
  return {.name = "Tile",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}, steering_operand("repeats")},
          .draw = draw_tile,
          .infer = infer_tile,
          .evaluate = evaluate_tile,
          .gradient = gradient_of_copying,
          .breaches = {breach::first_element(1, -3, "must not be negative"),
                       breach::longer(1, 0, "one entry for each axis")},
          .moves = Moves::copying};
}

}  // namespace tensorvet::ops
