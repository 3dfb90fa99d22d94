#include "ops/core/axes.hpp"
#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

void draw_hardmax(Draw& draw) {
  const Dims dims = draw.shape(1);
  const int64_t axis = draw.axis(std::ssize(dims));
  draw.scores(dims, axis);
  draw.set("axis", draw.spelled(axis, std::ssize(dims)), -1);
}

std::vector<Term> first_largest(Call& in) {
  const Term x = in[0];
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), x.rank());
  if (x.size() == 0) return {x};
  Dims line(x.rank(), 1);
  line[axis] = x.extent(axis);
  const Term marks =
      is_equal(x.then("ArgMax", {}, {{"axis", axis}}), numbering(in.g, line)).as(x.dtype());
  // A line with a NaN has no largest element, and is left open.
  const Term nans = pick(x.then("IsNaN"), x, 0).sum({axis});
  return {pick(nans.then("IsNaN"), nans, marks)};
}

}  // namespace

Operator hardmax() {
  return composed({.name = "Hardmax",
                   .dtypes = kFloats,
                   .operands = {{"x"}},
                   .attributes = {integer_spec("axis", -1)},
                   .draw = draw_hardmax,
                   .takes_masks = true,
                   .breaches = {breach::axis()}},
                  first_largest);
}

}  // namespace tensorvet::ops
