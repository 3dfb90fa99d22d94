#include <algorithm>

#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/draw/draw.hpp"
#include "ops/draw/values.hpp"
#include "ops/indexing/indexing.hpp"

namespace tensorvet::ops {
namespace {

void gather_from(const Evaluation& in, const Dims& positions) {
  in.output().elements = in[0].take(positions);
  in.output().loosen(in[1].least_certainty());
}

void draw_gather(Draw& draw) {
  Choices& choices = draw.choices();
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  const int64_t axis = draw.axis(rank);
  const int64_t extent = dims[axis];
  draw.data(dims);
  draw.set("axis", draw.spelled(axis, rank), 0);

  Dims index_dims = draw.shape(0, std::min<int64_t>(3, kMaxDrawnRank + 1 - rank));
  // An empty axis has no valid index.
  if (extent == 0 && element_count(index_dims) != 0) index_dims = {0};
  const Dims indices = draw.positions(element_count(index_dims), extent);
  draw.integers(draw_dtype(choices, "index dtype", kIndexDTypes), index_dims, indices);
}

std::vector<TensorType> infer_gather(const Inference& in) {
  const Shape& shape = in[0].shape;
  if (!shape.has_rank()) return {{in[0].dtype, shape}};
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), shape.rank());
  if (!in[1].shape.has_rank()) return {{in[0].dtype, Shape::unknown_rank()}};
  Dims extents = shape.extents();
  const Dims& index_extents = in[1].shape.extents();
  extents.insert(extents.erase(extents.begin() + axis), index_extents.begin(), index_extents.end());
  return {{in[0].dtype, Shape(extents)}};
}

void evaluate_gather(const Evaluation& in) {
  const AroundAxis around(in[0].dims,
                          normalize_axis(in.attributes.integer("axis"), std::ssize(in[0].dims)));
  Dims indices = in[1].integers();
  for (int64_t& index : indices) index = normalize_index(index, around.extent);
  std::vector<int64_t> positions;
  for (int64_t before = 0; before < around.outer; ++before) {
    for (const int64_t along : indices) {
      for (int64_t after = 0; after < around.inner; ++after) {
        positions.push_back(around.position(before, along, after));
      }
    }
  }
  gather_from(in, positions);
}

}  // namespace

Operator gather() {
  return {.name = "Gather",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}, index_operand("indices")},
          .attributes = {integer_spec("axis", 0)},
          .draw = draw_gather,
          .infer = infer_gather,
          .evaluate = evaluate_gather,
          .gradient = gradient_of_copying,
          .breaches = {breach::axis(), breach::first_element(1, -1000000, "out of range")},
          .moves = Moves::copying,
          .lookups = {{1, 0}},
          .independence = [](const Inference& in, const Dims&,
                             int64_t axis) -> std::optional<InputAxes> {
            const int64_t along = normalize_axis(in.attributes.integer("axis"), in[0].shape.rank());
            const int64_t indexed = in[1].shape.rank();
            if (axis < along) return InputAxes{{0, axis}};
            return axis < along + indexed ? InputAxes{{1, axis - along}}
                                          : InputAxes{{0, axis - indexed + 1}};
          }};
}

Operator gather_elements() {
  return {.name = "GatherElements",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}, index_operand("indices")},
          .attributes = {integer_spec("axis", 0)},
          .draw = [](Draw& draw) { draw_element_indices(draw, false); },
          .infer = [](const Inference& in) -> std::vector<TensorType> {
            check_element_indices(in);
            return {{in[0].dtype, in[1].shape}};
          },
          .evaluate = [](const Evaluation& in) { gather_from(in, positions_of_elements(in)); },
          .gradient = gradient_of_copying,
          .breaches = {breach::axis(), breach::first_element(1, -1000000, "out of range"),
                       breach::rank(1, 7, "must have the rank of")},
          .moves = Moves::copying};
}

Operator gather_nd() {
  return {.name = "GatherND",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}, index_operand("indices")},
          .attributes = {integer_spec("batch_dims", 0)},
          .draw = [](Draw& draw) { draw_slice_indices(draw, false, true); },
          .infer = [](const Inference& in) -> std::vector<TensorType> {
            return {{in[0].dtype, shape_of_slices(in, in.attributes.integer("batch_dims"))}};
          },
          .evaluate =
              [](const Evaluation& in) {
                gather_from(in, positions_of_slices(in, in.attributes.integer("batch_dims")));
              },
          .gradient = gradient_of_copying,
          .breaches = {breach::first_element(1, -1000000, "out of range"),
                       breach::longer(1, -1, "last extent of indices"),
                       breach::attribute("batch_dims", 40, "more axes")},
          .moves = Moves::copying,
          .call_since = opset_of_slice_indices};
}

}  // namespace tensorvet::ops
