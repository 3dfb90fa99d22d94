#include <utility>

#include "base/checked.hpp"
#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

void draw_concat(Draw& draw) {
  Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  const int64_t axis = draw.axis(rank);
  draw.set("axis", draw.spelled(axis, rank));
  const size_t count = 1 + draw.choices().weighted("inputs", {1, 5, 2, 1, 1});
  draw.data(dims);
  while (draw.inputs.size() < count) {
    if (draw.choices().chance("length differs", 60)) dims[axis] = draw.extent();
    draw.data(dims);
  }
}

std::vector<TensorType> infer_concat(const Inference& in) {
  const int64_t given_axis = in.attributes.integer("axis");
  Shape others = Shape::unknown_rank();  // With the joined axis left unknown.
  int64_t length = 0;
  bool length_known = true;
  for (size_t input = 0; input < in.inputs.size(); ++input) {
    const Shape& shape = in[input].shape;
    length_known = length_known && shape.has_rank();
    if (!shape.has_rank()) continue;
    if (others.has_rank() && others.rank() != shape.rank())
      fail("input {} must have rank {}, not shape {}", input, others.rank(), to_string(shape));
    Dims extents = shape.extents();
    const int64_t own =
        std::exchange(extents[normalize_axis(given_axis, shape.rank())], Shape::kUnknown);
    length_known = length_known && own != Shape::kUnknown;
    if (length_known) length = checked_add(length, own, "the joined extent");
    others = merge(others, Shape(extents));
  }
  if (!length_known) return {{in[0].dtype, others}};
  Dims extents = others.extents();
  extents[normalize_axis(given_axis, others.rank())] = length;
  return {{in[0].dtype, Shape(extents)}};
}

void evaluate_concat(const Evaluation& in) {
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), std::ssize(in[0].dims));
  const AroundAxis around(in.output().dims, axis);
  in.output().elements = std::visit(
      [&]<class Number>(const std::vector<Number>&) -> Elements {
        std::vector<Number> joined;
        for (int64_t before = 0; before < around.outer; ++before) {
          for (const ReferenceTensor* part : in.inputs) {
            const int64_t run = part->dims[axis] * around.inner;
            const auto first = part->as<Number>().begin() + before * run;
            joined.insert(joined.end(), first, first + run);
          }
        }
        return joined;
      },
      in[0].elements);
}

}  // namespace

Operator concat() {
  return {
      .name = "Concat",
      .dtypes = kCommonDTypes,
      .operands = {{.name = "x", .arity = Operand::Arity::variadic}},
      .attributes = {integer_spec("axis")},
      .draw = draw_concat,
      .infer = infer_concat,
      .evaluate = evaluate_concat,
      .gradient = gradient_of_copying,
      .breaches = {breach::axis(), breach::missing_attribute("axis"), breach::rank(1, 7, "rank"),
                   breach::longer(1, 0, "differ on axis").when([](Arguments& call) {
                     return call.attributes.integer("axis") > 0;
                   })},
      .moves = Moves::copying,
      .independence = [](const Inference& in, const Dims&, int64_t axis) {
        return axis_apart_from({in.attributes.integer("axis")}, in, axis);
      }};
}

}  // namespace tensorvet::ops
