#include <algorithm>

#include "ops/axes.hpp"
#include "ops/draw.hpp"
#include "ops/draw_values.hpp"
#include "ops/operator.hpp"

namespace tensorvet::ops {
namespace {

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
  const int64_t spellings = choices.chance("negative indices", 40) ? 2 * extent : extent;
  Dims indices;
  for (const uint64_t word : choices.many("index", element_count(index_dims), spellings - 1)) {
    const auto index = static_cast<int64_t>(word);
    indices.push_back(index < extent ? index : extent - 1 - index);
  }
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
  const std::vector<Signed>& indices = in[1].as<Signed>();
  Certainty certainty = Certainty::specified;
  for (const Signed& index : indices) {
    if (index.value < -around.extent || index.value >= around.extent) {
      fail("index {} is out of range for extent {}", index.value, around.extent);
    }
    certainty = loosest(certainty, index.certainty);
  }
  std::vector<int64_t> positions;
  for (int64_t before = 0; before < around.outer; ++before) {
    for (const Signed& index : indices) {
      const int64_t along = index.value < 0 ? index.value + around.extent : index.value;
      for (int64_t after = 0; after < around.inner; ++after) {
        positions.push_back(around.position(before, along, after));
      }
    }
  }
  in.output().elements = in[0].take(positions);
  std::visit(
      [&](auto& elements) {
        for (auto& element : elements) element.certainty = loosest(element.certainty, certainty);
      },
      in.output().elements);
}

}  // namespace

Operator gather() {
  return {.name = "Gather",
          .dtypes = kAllDTypes,
          .operands = {{"x"},
                       {"indices", Operand::Role::index, Operand::Arity::required, kIndexDTypes}},
          .attributes = {{"axis", AttributeType::integer, 0}},
          .draw = draw_gather,
          .infer = infer_gather,
          .evaluate = evaluate_gather};
}

}  // namespace tensorvet::ops
