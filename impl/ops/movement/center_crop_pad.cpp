#include "ops/core/axes.hpp"
#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

void draw_center_crop_pad(Draw& draw) {
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  Dims axes = draw.some_axes(rank);
  const bool names_axes = !axes.empty() && draw.choices().chance("axes given", 50);
  if (!names_axes) axes = counting(rank);
  Dims extents;
  for (int64_t& axis : axes) {
    const int64_t change = draw.choices().pick("change", std::array{0, 1, -1, 2, -2, -3});
    extents.push_back(std::max<int64_t>(dims[axis] + change, 1));
    axis = draw.spelled(axis, rank);
  }
  if (names_axes) draw.attributes.set("axes", axes);
  draw.list(extents, draw.any_dtype("index dtype", kIndexDTypes));
}

// An odd element is cut from the end, or added there.
std::vector<Term> centred(Call& in) {
  Term x = in[0];
  const Dims axes = in.attributes.has("axes")
                        ? normalize_axes(in.attributes.get<Dims>("axes"), x.rank())
                        : counting(x.rank());
  in.shaped(1, {std::ssize(axes)});
  const Dims extents = in.integers(1);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (extents[i] < 0) fail("shape must not be negative, as {} is", extents[i]);
    const int64_t more = extents[i] - x.extent(axes[i]);
    x = more < 0 ? x.slice(axes[i], -more / 2, -more / 2 + extents[i])
                 : x.padded(axes[i], more / 2, more - more / 2);
  }
  return {x};
}

}  // namespace

Operator center_crop_pad() {
  return differentiable({.name = "CenterCropPad",
                         .dtypes = kCommonDTypes,
                         .operands = {{"x"}, steering_operand("shape", kIndexDTypes)},
                         .attributes = {{"axes", AttributeType::integers}},
                         .draw = draw_center_crop_pad,
                         .breaches = {breach::first_element(1, -4, "must not be negative"),
                                      breach::first_entry("axes", -40, "out of range")},
                         .moves = Moves::copying},
                        centred);
}

}  // namespace tensorvet::ops
