#include <algorithm>
#include <cmath>

#include "ops/core/axes.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

constexpr DTypeSet kOneHotNumbers =
    DTypeSet{DType::float32, DType::float64, DType::float16} | kSignedIntegers | kUnsignedIntegers;

void draw_whole_numbers(Draw& draw, DType dtype, const Dims& dims, const Dims& values) {
  is_float(dtype) ? draw.reals(dtype, dims, Reals(values.begin(), values.end()))
                  : draw.integers(dtype, dims, values);
}

void draw_one_hot(Draw& draw) {
  Choices& choices = draw.choices();
  const Dims dims = draw.shape(1);
  const DType index_dtype = draw.own_dtype(
      "index dtype", draw_dtype(choices, "usual index dtype", kIndexDTypes), kOneHotNumbers);
  const DType depth_dtype = draw.own_dtype("depth dtype", DType::int64, kOneHotNumbers);
  const int64_t depth = std::clamp<int64_t>(
      draw.extent(), 1, std::min(size_of(index_dtype), size_of(depth_dtype)) < 4 ? 100 : INT64_MAX);
  Dims indices =
      draw.positions(element_count(dims), depth + (choices.chance("beyond the depth", 30) ? 2 : 0));
  for (int64_t& index : indices)
    index = kUnsignedIntegers.contains(index_dtype) ? std::abs(index) : index;
  draw_whole_numbers(draw, index_dtype, dims, indices);
  draw_whole_numbers(draw, depth_dtype, choices.chance("depth is a vector", 30) ? Dims{1} : Dims{},
                     {depth});
  draw.data({2});
  const int64_t rank = std::ssize(dims) + 1;
  draw.set("axis", choices.chance("axis given", 60) ? draw.spelled(draw.axis(rank), rank) : -1, -1);
}

std::vector<TensorType> infer_one_hot(const Inference& in) {
  require_min_rank("indices", in[0].shape, 1);
  if (!in[1].shape.admits({})) require_shape("depth", in[1].shape, Shape({1}));
  require_shape("values", in[2].shape, Shape({2}));
  const double depth = in[1].contents ? in[1].contents->reals().front().value : 1;
  if (std::isnan(depth) || depth < 1 || depth > kMaxEvaluatedElements)
    fail("depth must lie between 1 and {}, not be {}", with_commas(kMaxEvaluatedElements), depth);
  if (!in[0].shape.has_rank()) return {{in[2].dtype, in[0].shape}};
  Dims extents = in[0].shape.extents();
  extents.insert(
      extents.begin() + normalize_axis(in.attributes.integer("axis"), std::ssize(extents) + 1),
      in[1].contents ? static_cast<int64_t>(depth) : Shape::kUnknown);
  return {{in[2].dtype, Shape(extents)}};
}

void evaluate_one_hot(const Evaluation& in) {
  const Dims& dims = in.output().dims;
  const AroundAxis around(dims, normalize_axis(in.attributes.integer("axis"), std::ssize(dims)));
  const auto depth = static_cast<double>(around.extent);
  const std::vector<Bounded> indices = in[0].reals();
  Dims is_on(element_count(dims));
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const double index = std::trunc(indices[i].value);
    if (index >= -depth && index < depth)
      is_on[around.position(i / around.inner,
                            normalize_index(static_cast<int64_t>(index), around.extent),
                            i % around.inner)] = 1;
  }
  in.output().elements = in[2].take(is_on);
  in.output().loosen(in[0].least_certainty());
}

}  // namespace

Operator one_hot() {
  return {.name = "OneHot",
          .dtypes = kCommonDTypes,
          .operands = {parameter_operand("indices", kOneHotNumbers),
                       measured_operand("depth", kOneHotNumbers),
                       {"values"}},
          .attributes = {integer_spec("axis", -1)},
          .draw = draw_one_hot,
          .infer = infer_one_hot,
          .evaluate = evaluate_one_hot,
          .special_paths =
              [](const Inference& in) {
                return in[0].dtype == DType::int64 && in[1].dtype == DType::int64
                           ? Strings{}
                           : Strings{"indices or a depth of another dtype"};
              },
          .breaches = {breach::axis(), breach::rank(0, 0, "rank 1 or more"),
                       breach::first_element(1, -3, "depth must lie between"),
                       breach::longer(2, 0, "values must have shape")},
          .later_dtypes = {DType::bfloat16}};
}

}  // namespace tensorvet::ops
