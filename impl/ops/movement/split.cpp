#include <algorithm>

#include "base/checked.hpp"
#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/core/remap.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

constexpr int64_t kMaxParts = 10'000;

// Equal parts, but for a smaller last one. That one is negative if the extent cannot be split so.
Dims even_parts(int64_t extent, int64_t count) {
  Dims parts(count, extent == Shape::kUnknown ? extent : parts_in(extent, count));
  if (extent != Shape::kUnknown) parts.back() = extent - parts.front() * (count - 1);
  return parts;
}

void draw_split(Draw& draw) {
  Choices& choices = draw.choices();
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  const int64_t axis = draw.axis(rank);
  draw.data(dims);
  draw.set("axis", draw.spelled(axis, rank), 0);
  int64_t count = std::array{2, 1, 3, 5}[choices.weighted("parts", {5, 2, 3, 1})];
  if (choices.chance("even parts", 45)) {
    while (count > 1 && even_parts(dims[axis], count).back() <= 0) --count;
    draw.set("num_outputs", count);
  } else {
    Dims parts(count);
    parts.back() = dims[axis];
    for (int64_t i = 0; i + 1 < count; ++i)
      parts.back() -= parts[i] = choices.between("part", 0, parts.back());
    draw.list(parts);
  }
  draw.outputs = count;
}

Dims part_extents(const Inference& in, int64_t extent) {
  const bool is_even = in.attributes.has("num_outputs");
  if (is_even == in.has(1))
    fail("needs either split or num_outputs, not {}", is_even ? "both" : "neither");
  const int64_t count = is_even                  ? in.attributes.integer("num_outputs")
                        : in[1].shape.is_known() ? in[1].shape[0]
                                                 : static_cast<int64_t>(in.outputs);
  if (count < 1 || count > kMaxParts)
    fail("the parts must number 1 to {}, not {}", kMaxParts, count);
  if (is_even) {
    Dims parts = even_parts(extent, count);
    if (extent != Shape::kUnknown && parts.back() < 0)
      fail("extent {} has no {} parts that are equal but for the last", extent, count);
    return parts;
  }
  if (!in[1].values) return Dims(count, Shape::kUnknown);
  Dims parts = in[1].values.value_or(Dims{});
  int64_t total = 0;
  for (const int64_t part : parts) total = checked_add(total, part, "the sum of split");
  if (std::ranges::min(parts) < 0 || !merge_extents(extent, total)) {
    fail("split must be lengths that add up to the axis's extent, not {}", bracketed(parts));
  }
  return parts;
}

std::vector<TensorType> infer_split(const Inference& in) {
  const Shape& shape = in[0].shape;
  const int64_t axis =
      shape.has_rank() ? normalize_axis(in.attributes.integer("axis"), shape.rank()) : 0;
  std::vector<TensorType> outputs;
  for (const int64_t part : part_extents(in, shape.has_rank() ? shape[axis] : Shape::kUnknown)) {
    outputs.push_back({in[0].dtype, shape});
    if (!shape.has_rank()) continue;
    Dims extents = shape.extents();
    extents[axis] = part;
    outputs.back().shape = Shape(extents);
  }
  return outputs;
}

void evaluate_split(const Evaluation& in) {
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), std::ssize(in[0].dims));
  int64_t start = 0;
  for (ReferenceTensor& part : in.outputs) {
    part.elements = in[0].take(remap_axes(in[0].dims, part.dims, [&](int64_t each, int64_t i) {
      return each == axis ? start + i : i;
    }));
    start += part.dims[axis];
  }
}

}  // namespace

Operator split() {
  return {
      .name = "Split",
      .dtypes = kCommonDTypes,
      .operands = {{"x"}, omissible(steering_operand("split"))},
      .attributes = {integer_spec("axis", 0), integer_spec("num_outputs")},
      .draw = draw_split,
      .infer = infer_split,
      .evaluate = evaluate_split,
      .gradient = gradient_of_copying,
      .breaches = {breach::axis(), breach::first_element(1, 1000003, "add up"),
                   breach::attribute("num_outputs", -2, "must number").when([](Arguments& call) {
                     return call.input(1) == nullptr;
                   })},
      .moves = Moves::copying};
}

}  // namespace tensorvet::ops
