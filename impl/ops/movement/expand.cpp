#include <algorithm>

#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::ops {
namespace {

void draw_expand(Draw& draw) {
  Dims dims = draw.shape();
  draw.data(dims);
  draw.list(draw.partner(dims));
}

std::vector<TensorType> infer_expand(const Inference& in) {
  const std::optional<Dims>& target = in[1].values;
  if (!target) {
    const Shape& list = in[1].shape;
    return {{in[0].dtype, list.is_known() ? broadcast(in[0].shape, Shape::of_rank(list[0]))
                                          : Shape::unknown_rank()}};
  }
  if (std::ranges::any_of(*target, [](int64_t extent) { return extent < 0; })) {
    fail("extents must not be negative, as in {}", bracketed(*target));
  }
  return {{in[0].dtype, broadcast(in[0].shape, Shape(*target))}};
}

void evaluate_expand(const Evaluation& in) {
  in.output().elements = in[0].take(broadcast_offsets(in[0].dims, in.output().dims));
}

}  // namespace

Operator expand() {
  return {.name = "Expand",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}, steering_operand("shape")},
          .draw = draw_expand,
          .infer = infer_expand,
          .evaluate = evaluate_expand,
          .gradient = [](Backward& g) { g.give(0, g.head()); },
          .breaches = {breach::first_element(1, -3, "must not be negative")},
          .moves = Moves::copying};
}

}  // namespace tensorvet::ops
