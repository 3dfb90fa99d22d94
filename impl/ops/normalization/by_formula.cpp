#include "ops/core/axes.hpp"
#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"
#include "ops/reduction/reduce.hpp"

// The normalizations that have no weights.

namespace tensorvet::ops {
namespace {

void draw_lp_normalization(Draw& draw) {
  const Dims dims = draw.shape(1);
  draw.data(dims);
  draw.set("axis", draw.spelled(draw.axis(std::ssize(dims)), std::ssize(dims)), -1);
  draw.set("p", 2 - draw.choices().between("p", 0, 1), 2);
}

// A line of zeros stays so.
std::vector<Term> over_its_norm(Call& in) {
  const int64_t p = in.attributes.integer("p");
  if (p != 1 && p != 2) fail("attribute p must be 1 or 2, not {}", p);
  const Dims axes{in.attributes.integer("axis")};
  const Term is_zero = is_equal(in[0].then("Abs").then("ReduceMax", {in.g.list(axes)}), 0);
  return {in[0] / pick(is_zero, 1, lp_norm(in[0], axes, p))};
}

void draw_lrn(Draw& draw) {
  draw.set("size", std::array{3, 5, 1, 2, 4}[draw.choices().weighted("size", {5, 3, 1, 1, 1})]);
  draw.tensor(draw.dtype(),
              draw.choices().chance("any rank", 25) ? draw.shape(3) : draw.shape(4, 4),
              draw.mostly(Values::moderate));
  draw.real("alpha", {0.01, 1});
  draw.real("beta", {0.5, 1});
  draw.real("bias", {2, 0.5});
}

std::vector<Term> over_its_neighbours(Call& in) {
  const Term x = in[0];
  require_min_rank("x", Shape(x.dims()), 2);
  const int64_t size = integer_at_least(in.attributes, "size", 1);
  const int64_t channels = x.extent(1);
  require_a_modest_table(std::max<int64_t>(channels, 1), size);
  const Term wide = x.widened();
  const Term windows = (wide * wide)
                           .padded(1, (size - 1) / 2, size / 2)
                           .gathered(1, numbering(in.g, {channels, 1}) + numbering(in.g, {size}));
  const Term means = over_counts(windows.sum({2}).reshaped(x.dims()), {size});
  // Each may be rounded to the dtype.
  const Term base = in.real("bias") + (in.real("alpha", wide.dtype()) * means).as(x.dtype());
  return {x / base.then("Pow", {in.real("beta")})};
}

void draw_mean_variance_normalization(Draw& draw) {
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  Dims axes = draw.some_axes(rank);
  for (int64_t& axis : axes) axis = draw.spelled(axis, rank);
  if (rank < 4 || draw.choices().chance("axes given", 60))
    draw.attributes.set("axes", axes.empty() ? Dims{0} : axes);
  if (draw.takes_form("an epsilon", 29)) draw.real("epsilon", {1e-3, 0.5});
}

std::vector<Term> standardized(Call& in) {
  const Term x = in[0].widened();
  const Dims& given = in.attributes.get<Dims>("axes");
  const Dims axes = given.empty() ? counting(x.rank()) : given;
  const Term deviations = x - x.mean(axes);
  const Term spread = (deviations * deviations).mean(axes).then("Sqrt");
  return {(deviations / (spread + in.real("epsilon", x.dtype()))).as(in[0].dtype())};
}

}  // namespace

Operator lp_normalization() {
  return differentiable({.name = "LpNormalization",
                         .dtypes = kFloats,
                         .operands = {{"x"}},
                         .attributes = {integer_spec("axis", -1), integer_spec("p", 2)},
                         .draw = draw_lp_normalization,
                         .breaches = {breach::axis(), breach::attribute("p", 3, "must be 1 or 2")}},
                        over_its_norm);
}

Operator lrn() {
  return differentiable(
      {.name = "LRN",
       .dtypes = kFloats,
       .operands = {{"x"}},
       .attributes = {real_spec("alpha", 1e-4F), real_spec("beta", 0.75), real_spec("bias", 1),
                      integer_spec("size")},
       .draw = draw_lrn,
       .breaches = {breach::missing_attribute("size"), breach::rank(0, 1, "rank 2 or more")}},
      over_its_neighbours);
}

Operator mean_variance_normalization() {
  return differentiable({.name = "MeanVarianceNormalization",
                         .dtypes = kFloats,
                         .operands = {{"x"}},
                         .attributes = {{"axes", AttributeType::integers, Dims{0, 2, 3}},
                                        real_spec("epsilon", 1e-9F)},
                         .draw = draw_mean_variance_normalization,
                         .breaches = {breach::first_entry("axes", -40, "out of range")}},
                        standardized);
}

}  // namespace tensorvet::ops
