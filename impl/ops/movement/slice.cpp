#include <algorithm>
#include <array>

#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"
#include "ops/draw/values.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::ops {
namespace {

enum SliceInput : uint8_t { kData, kStarts, kEnds, kAxes, kSteps };

struct AxisSlice {
  int64_t axis;
  int64_t start;
  int64_t end;
  int64_t step;

  int64_t first(int64_t extent) const {
    return std::clamp<int64_t>(from_front(start, extent), 0,
                               step > 0 ? extent : std::max<int64_t>(extent - 1, 0));
  }

  int64_t length(int64_t extent) const {
    if (extent == 0) return 0;
    const int64_t stop = step > 0 ? std::clamp<int64_t>(from_front(end, extent), 0, extent)
                                  : std::clamp<int64_t>(from_front(end, extent), -1, extent - 1);
    const int64_t distance = stop - first(extent);
    if (distance == 0 || (distance > 0) != (step > 0)) return 0;
    return (distance - (step > 0 ? 1 : -1)) / step + 1;
  }

  // Going backward from before the front, the specification's text takes element 0. NumPy, which
  // the same text names as its model, takes nothing.
  bool numpy_disagrees(int64_t extent) const {
    return step < 0 && from_front(start, extent) < 0 && length(extent) > 0;
  }

  static int64_t from_front(int64_t index, int64_t extent) {
    return index < 0 ? index + extent : index;
  }
};

// `list(i)` gives the values of input i, which `has(i)`.
template <class Call, class List>
std::vector<AxisSlice> axis_slices(const Call& call, int64_t rank, List list) {
  const Dims starts = list(kStarts);
  const Dims ends = list(kEnds);
  Dims axes = counting(std::ssize(starts));
  if (call.has(kAxes)) axes = list(kAxes);
  const Dims steps = call.has(kSteps) ? list(kSteps) : Dims(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    fail("starts, ends, axes and steps must be equally long, not {}, {}, {} and {}", starts.size(),
         ends.size(), axes.size(), steps.size());
  }
  std::vector<AxisSlice> slices;
  for (const int64_t axis : normalize_axes(axes, rank)) {
    const size_t i = slices.size();
    if (steps[i] == 0) fail("the step on axis {} must not be 0", axis);
    slices.push_back({axis, starts[i], ends[i], steps[i]});
  }
  return slices;
}

// A position near the axis, counted from either end, or far beyond one. The simplest is `usual`.
int64_t draw_bound(Choices& choices, SliceInput input, DType dtype, int64_t extent, int64_t usual) {
  // Both are always asked, so that a shrinker finds one answer for each axis.
  const size_t kind = choices.weighted(input == kStarts ? "start" : "end", {4, 5, 4, 1, 1});
  const int64_t distance = choices.between(input == kStarts ? "start at" : "end at", 0, extent + 1);
  switch (kind) {
    case 1: return distance;
    case 2: return -1 - distance;
    case 3: return static_cast<int64_t>(highest_integer(dtype));
    case 4: return lowest_integer(dtype);
    default: return usual;
  }
}

void draw_slice(Draw& draw) {
  Choices& choices = draw.choices();
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  const DType index_dtype = draw_dtype(choices, "index dtype", kIndexDTypes);
  const bool has_axes = choices.chance("axes given", 80);
  const bool has_steps = choices.chance("steps given", 70);
  Dims axes = counting(rank);
  if (has_axes) axes = draw.some_axes(rank);

  Dims starts;
  Dims ends;
  Dims steps;
  for (int64_t& axis : axes) {
    const int64_t extent = dims[axis];
    const auto highest = static_cast<int64_t>(highest_integer(index_dtype));
    const std::array<int64_t, 9> menu{
        1, 2, -1, 3, -2, -3, extent + 1, highest, lowest_integer(index_dtype)};
    const int64_t step =
        has_steps ? menu[choices.weighted("step", {8, 6, 6, 3, 3, 2, 1, 1, 1})] : 1;
    starts.push_back(draw_bound(choices, kStarts, index_dtype, extent, step > 0 ? 0 : -1));
    ends.push_back(
        draw_bound(choices, kEnds, index_dtype, extent, step > 0 ? extent : -extent - 1));
    steps.push_back(step);
    if (has_axes) axis = draw.spelled(axis, rank);
  }
  draw.list(starts, index_dtype);
  draw.list(ends, index_dtype);
  if (has_axes) draw.list(axes, index_dtype);
  if (has_steps && !has_axes) draw.omit();
  if (has_steps) draw.list(steps, index_dtype);
}

std::vector<TensorType> infer_slice(const Inference& in) {
  const Shape& shape = in[kData].shape;
  bool bounds_known = true;
  for (const size_t input : {kStarts, kEnds, kAxes, kSteps}) {
    if (!in.has(input)) continue;
    if (in[input].dtype != in[kStarts].dtype) {
      fail("starts, ends, axes and steps must share a dtype, not {} and {}",
           name_of(in[kStarts].dtype), name_of(in[input].dtype));
    }
    bounds_known = bounds_known && in[input].values.has_value();
  }
  if (!shape.has_rank()) return {{in[kData].dtype, shape}};
  if (!bounds_known) return {{in[kData].dtype, Shape::of_rank(shape.rank())}};
  Dims extents = shape.extents();
  const auto list = [&](size_t input) { return in[input].values.value_or(Dims{}); };
  for (const AxisSlice& slice : axis_slices(in, shape.rank(), list)) {
    int64_t& extent = extents[slice.axis];
    if (extent != Shape::kUnknown) extent = slice.length(extent);
  }
  return {{in[kData].dtype, Shape(extents)}};
}

void evaluate_slice(const Evaluation& in) {
  const ReferenceTensor& x = in[kData];
  ReferenceTensor& result = in.output();
  Dims strides = row_major_strides(x.dims);
  int64_t offset = 0;
  const auto list = [&](size_t input) { return in[input].integers(); };
  for (const AxisSlice& slice : axis_slices(in, std::ssize(x.dims), list)) {
    const int64_t extent = x.dims[slice.axis];
    if (slice.numpy_disagrees(extent)) {
      result.shape_certainty = Certainty::conventional;
      result.dims[slice.axis] = in.reading().pick({result.dims[slice.axis], int64_t{0}});
    }
    if (element_count(result.dims) == 0) continue;
    offset += slice.first(extent) * strides[slice.axis];
    // A step that is never taken may be too large to multiply.
    if (slice.length(extent) > 1) strides[slice.axis] *= slice.step;
  }
  result.elements = x.take(strided_offsets(result.dims, strides, offset));
}

Strings slice_paths(const Inference& in) {
  const Dims steps = in.has(kSteps) ? in[kSteps].values.value_or(Dims{}) : Dims{};
  if (std::ranges::any_of(steps, [](int64_t step) { return step < 0; })) return {"a negative step"};
  return {};
}

}  // namespace

Operator slice() {
  return {.name = "Slice",
          .dtypes = kCommonDTypes,
          .operands = {{"x"},
                       steering_operand("starts", kIndexDTypes),
                       steering_operand("ends", kIndexDTypes),
                       omissible(steering_operand("axes", kIndexDTypes)),
                       omissible(steering_operand("steps", kIndexDTypes))},
          .draw = draw_slice,
          .infer = infer_slice,
          .evaluate = evaluate_slice,
          .special_paths = slice_paths,
          .gradient = gradient_of_copying,
          .breaches = {breach::first_element(kSteps, 0, "must not be"),
                       breach::first_element(kAxes, -40, "out of range"),
                       breach::repeated_axis(kAxes), breach::longer(kEnds, 0, "equally long")},
          .moves = Moves::copying,
          .independence = [](const Inference& in, const Dims&, int64_t axis) {
            const std::optional<Dims> axes = in.has(kAxes) ? in[kAxes].values : std::nullopt;
            return axes ? axis_apart_from(*axes, in, axis) : std::nullopt;
          }};
}

}  // namespace tensorvet::ops
