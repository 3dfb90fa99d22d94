#include <algorithm>

#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

void draw_shape(Draw& draw) {
  const Dims dims = draw.shape();
  draw.data(dims);
  for (const std::string_view name : {"start", "end"}) {
    if (!draw.choices().chance(name, 45)) continue;
    // One past either end, where it is clamped.
    const int64_t reach = std::ssize(dims) + 2;
    draw.set(name, draw.spelled(draw.axis(reach), reach));
  }
}

// A view of the extents between the two attributes.
std::span<const int64_t> chosen_extents(const Dims& extents, const Attributes& attributes) {
  const int64_t rank = std::ssize(extents);
  const auto clamped = [&](std::string_view name) {
    const int64_t axis = !attributes.has(name) ? rank : attributes.integer(name);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return std::span(extents).subspan(clamped("start"),
                                    std::max<int64_t>(clamped("end") - clamped("start"), 0));
}

std::vector<TensorType> infer_shape(const Inference& in) {
  if (!in[0].shape.has_rank()) return {{DType::int64, Shape::of_rank(1)}};
  return {
      {DType::int64, Shape({std::ssize(chosen_extents(in[0].shape.extents(), in.attributes))})}};
}

void evaluate_shape(const Evaluation& in) {
  std::vector<Signed> extents;
  for (const int64_t extent : chosen_extents(in[0].dims, in.attributes))
    extents.push_back({extent, in[0].shape_certainty});
  in.output().elements = std::move(extents);
}

}  // namespace

Operator shape() {
  return {.name = "Shape",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}},
          .attributes = {integer_spec("start", 0), integer_spec("end")},
          .draw = draw_shape,
          .infer = infer_shape,
          .evaluate = evaluate_shape,
          .reads_only_shape = true};
}

Operator size() {
  return {.name = "Size",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}},
          .draw = [](Draw& draw) { draw.data(draw.shape()); },
          .infer = [](const Inference&) -> std::vector<TensorType> {
            return {{DType::int64, Shape(Dims{})}};
          },
          .evaluate =
              [](const Evaluation& in) {
                in.output().elements =
                    std::vector{Signed{element_count(in[0].dims), in[0].shape_certainty}};
              },
          .reads_only_shape = true};
}

}  // namespace tensorvet::ops
