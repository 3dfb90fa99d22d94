#include <algorithm>

#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

constexpr int64_t kInferredExtent = -1;

// Extents whose product is `count`.
Dims draw_factors(Draw& draw, int64_t count) {
  Choices& choices = draw.choices();
  Dims factors(choices.between("new rank", count == 1 ? 0 : 1, kMaxDrawnRank));
  if (factors.empty()) return factors;
  if (count == 0) {
    for (int64_t& factor : factors) factor = draw.extent();
    factors[draw.axis(std::ssize(factors))] = 0;
    return factors;
  }
  std::ranges::fill(factors, 1);
  for (int64_t prime = 2; count > 1; ++prime) {
    if (prime * prime > count) prime = count;
    for (; count % prime == 0; count /= prime) {
      factors[choices.upto("axis of factor", factors.size() - 1)] *= prime;
    }
  }
  return factors;
}

void draw_reshape(Draw& draw) {
  Choices& choices = draw.choices();
  const Dims dims = draw.shape();
  draw.data(dims);
  Dims target = choices.chance("new shape", 85) ? draw_factors(draw, element_count(dims)) : dims;
  const int64_t rank = std::ssize(target);
  const auto can_copy = [&](int64_t axis) {
    return axis < std::ssize(dims) && dims[axis] == target[axis];
  };

  // -1 can stand for an extent only if the others leave it no doubt.
  const int64_t inferred = rank > 0 && choices.chance("infer an extent", 40) ? draw.axis(rank) : -1;
  if (inferred >= 0 && std::ranges::count(target, 0) == (target[inferred] == 0 ? 1 : 0)) {
    target[inferred] = kInferredExtent;
  }
  bool needs_allowzero = false;
  for (int64_t axis = 0; axis < rank; ++axis) {
    needs_allowzero = needs_allowzero || (target[axis] == 0 && !can_copy(axis));
  }
  if (needs_allowzero) {
    draw.set("allowzero", 1);
  } else if (!draw.flag("allowzero", false)) {
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (can_copy(axis) && choices.chance("copy an extent", 40)) target[axis] = 0;
    }
  }
  draw.list(target);
}

// Replaces each 0 by the input's extent on that axis.
void copy_extents(Dims& target, const Shape& input) {
  for (int64_t axis = 0; axis < std::ssize(target); ++axis) {
    if (target[axis] != 0) continue;
    if (input.has_rank() && axis >= input.rank()) {
      fail("the 0 on axis {} has no extent to copy in shape {}", axis, to_string(input));
    }
    target[axis] = input.has_rank() ? input[axis] : Shape::kUnknown;
  }
}

std::vector<TensorType> infer_reshape(const Inference& in) {
  const Shape& input = in[0].shape;
  const bool allowzero = in.attributes.flag("allowzero");
  const std::optional<Dims>& values = in[1].values;
  if (!values) {
    const Shape& list = in[1].shape;
    return {{in[0].dtype, list.is_known() ? Shape::of_rank(list[0]) : Shape::unknown_rank()}};
  }
  const Dims& asked = *values;
  if (std::ranges::count(asked, kInferredExtent) > 1) {
    fail("at most one extent may be -1, not those of {}", bracketed(asked));
  }
  const auto inferred = std::ranges::find(asked, kInferredExtent) - asked.begin();
  const bool infers = inferred < std::ssize(asked);

  Dims target = asked;
  if (!allowzero) copy_extents(target, input);
  if (infers) target[inferred] = 1;
  const std::optional<int64_t> given = Shape(target).element_count();
  const std::optional<int64_t> total = input.element_count();
  if (infers && given == 0) fail("-1 is undetermined beside a zero extent in {}", bracketed(asked));
  if (given && total && (infers ? *total % *given != 0 : *total != *given)) {
    fail("the {} elements of {} do not fill shape {}", *total, to_string(input), bracketed(asked));
  }
  if (infers) target[inferred] = given && total ? *total / *given : Shape::kUnknown;
  return {{in[0].dtype, Shape(target)}};
}

// The shape must fit a piece too, and so cannot spell that extent out.
std::optional<InputAxes> axis_of_reshape(const Inference& in, const Dims& result, int64_t axis) {
  std::optional<InputAxes> axes = relabelled_axis(in, result, axis);
  const std::optional<Dims>& shape = in[1].values;
  if (!axes || !shape) return std::nullopt;
  const Dims& asked = *shape;
  const bool is_copied = asked[axis] == 0 && axes->at(0) == axis;
  // Any other 0 must not copy the extent that is cut.
  const bool is_inferred = asked[axis] == kInferredExtent && std::ranges::count(asked, 0) == 0;
  return is_copied || is_inferred ? axes : std::nullopt;
}

}  // namespace

Operator reshape() {
  return {.name = "Reshape",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}, steering_operand("shape")},
          .attributes = {flag_spec("allowzero", false)},
          .draw = draw_reshape,
          .infer = infer_reshape,
          .evaluate = [](const Evaluation& in) { in.output().elements = in[0].elements; },
          .gradient = gradient_of_relabelling,
          .breaches = {breach::first_element(1, -7, "negative"),
                       breach::first_element(1, 1000003, "do not fill").when(has_results)},
          .moves = Moves::relabelling,
          .independence = axis_of_reshape};
}

}  // namespace tensorvet::ops
