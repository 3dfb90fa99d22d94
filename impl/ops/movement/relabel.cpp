#include <algorithm>

#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/elementwise/elementwise.hpp"

// The operators that keep the elements in their order, and at most change the shape by a rule.

namespace tensorvet::ops {
namespace {

void keep_elements(const Evaluation& in) { in.output().elements = in[0].elements; }

void draw_flatten(Draw& draw) {
  const Dims dims = draw.shape();
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  const int64_t axis = draw.axis(rank + 1);
  draw.set("axis", axis < rank ? draw.spelled(axis, rank) : axis, 1);
}

std::vector<TensorType> infer_flatten(const Inference& in) {
  const Shape& shape = in[0].shape;
  if (!shape.has_rank()) return {{in[0].dtype, Shape::of_rank(2)}};
  const int64_t given = in.attributes.integer("axis");
  const auto cut = shape.extents().begin() +
                   (given == shape.rank() ? given : normalize_axis(given, shape.rank()));
  const auto count = [](auto first, auto last) {
    return Shape(Dims(first, last)).element_count().value_or(Shape::kUnknown);
  };
  return {{in[0].dtype,
           Shape({count(shape.extents().begin(), cut), count(cut, shape.extents().end())})}};
}

void draw_squeeze(Draw& draw) {
  Dims dims = draw.shape();
  const int64_t rank = std::ssize(dims);
  Dims axes = draw.some_axes(rank);
  for (int64_t& axis : axes) {
    dims[axis] = 1;
    axis = draw.spelled(axis, rank);
  }
  draw.data(dims);
  if (!draw.choices().chance("axes omitted", 25)) draw.list(axes);
}

std::vector<TensorType> infer_squeeze(const Inference& in) {
  const Shape& shape = in[0].shape;
  if (!shape.has_rank() || (in.has(1) ? !in[1].values : !shape.is_known()))
    return {{in[0].dtype, Shape::unknown_rank()}};
  const Dims axes =
      in.has(1) ? normalize_axes(in[1].values.value_or(Dims{}), shape.rank()) : Dims{};
  Dims extents;
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    const bool dropped = in.has(1) ? std::ranges::count(axes, axis) > 0 : shape[axis] == 1;
    if (dropped && !merge_extents(shape[axis], 1))
      fail("axis {} must have extent 1, not {}", axis, shape[axis]);
    if (!dropped) extents.push_back(shape[axis]);
  }
  return {{in[0].dtype, Shape(extents)}};
}

void draw_unsqueeze(Draw& draw) {
  const Dims dims = draw.shape();
  draw.data(dims);
  const int64_t added = std::array{1, 2, 3, 0}[draw.choices().weighted("axes added", {6, 3, 2, 1})];
  const int64_t rank = std::ssize(dims) + added;
  Dims axes = draw.shuffled(counting(rank));
  axes.resize(added);
  for (int64_t& axis : axes) axis = draw.spelled(axis, rank);
  draw.list(axes);
}

std::vector<TensorType> infer_unsqueeze(const Inference& in) {
  const std::optional<Dims>& given = in[1].values;
  if (!in[0].shape.has_rank() || !given) return {{in[0].dtype, Shape::unknown_rank()}};
  Dims axes =
      normalize_axes(*given, Shape::of_rank(in[0].shape.rank() + std::ssize(*given)).rank());
  std::ranges::sort(axes);
  Dims extents = in[0].shape.extents();
  for (const int64_t axis : axes) extents.insert(extents.begin() + axis, 1);
  return {{in[0].dtype, Shape(extents)}};
}

}  // namespace

Operator identity() {
  return elementwise_operator("Identity", kCommonDTypes, {{"x"}}, draw_unary, keep_elements)
      .with(gradient_of_relabelling)
      .moving(Moves::relabelling);
}

Operator flatten() {
  return {.name = "Flatten",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}},
          .attributes = {integer_spec("axis", 1)},
          .draw = draw_flatten,
          .infer = infer_flatten,
          .evaluate = keep_elements,
          .gradient = gradient_of_relabelling,
          .breaches = {breach::axis()},
          .moves = Moves::relabelling};
}

Operator squeeze() {
  return {.name = "Squeeze",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}, omissible(steering_operand("axes"))},
          .draw = draw_squeeze,
          .infer = infer_squeeze,
          .evaluate =
              [](const Evaluation& in) {
                keep_elements(in);
                // Runtimes read an empty list both as no axis and as an omitted list.
                if (!in.has(1) || in[1].dims != Dims{0}) return;
                in.output().shape_certainty = Certainty::conventional;
                if (in.reading().pick({false, true})) std::erase(in.output().dims, 1);
              },
          .gradient = gradient_of_relabelling,
          .breaches = {breach::first_element(1, -40, "out of range"), breach::repeated_axis(1),
                       breach::longer(0, 0, "must have extent 1").when([](Arguments& call) {
                         return call.input(1) != nullptr &&
                                std::ranges::count(call.input(1)->integers(), 0) > 0;
                       })},
          .moves = Moves::relabelling,
          .independence =
              [](const Inference& in, const Dims& result, int64_t axis) {
                // With no axes given, a piece of one line would lose that axis too.
                const bool names_its_axes = in.has(1) && in[1].shape.element_count() > 0;
                return names_its_axes ? relabelled_axis(in, result, axis) : std::nullopt;
              }};
}

Operator unsqueeze() {
  return {.name = "Unsqueeze",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}, steering_operand("axes")},
          .draw = draw_unsqueeze,
          .infer = infer_unsqueeze,
          .evaluate = keep_elements,
          .gradient = gradient_of_relabelling,
          .breaches = {breach::first_element(1, -40, "out of range"), breach::repeated_axis(1)},
          .moves = Moves::relabelling,
          .independence = relabelled_axis};
}

}  // namespace tensorvet::ops
