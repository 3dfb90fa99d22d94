#include "ops/draw/draw.hpp"
#include "ops/sampling/taps.hpp"
#include "tensor/strides.hpp"

// A grid's coordinates run from -1 to 1, and name the last axis first.

namespace tensorvet::ops {
namespace {

void draw_grid_sample(Draw& draw) {
  Choices& choices = draw.choices();
  const int64_t axes = std::array{2, 3, 1}[choices.weighted("spatial axes", {6, 3, 1})];
  Dims grid{0};
  for (int64_t i = 0; i < axes; ++i) grid.push_back(draw.few("points", 4));
  grid.push_back(axes);
  draw.few("room for taps", 8);
  Dims x = draw.shape(2 + axes, 2 + axes);
  for (int64_t& extent : std::span(x).subspan(2)) extent = std::max<int64_t>(extent, 1);
  grid[0] = x[0];
  draw.data(x);
  const double reach = choices.pick("reach", std::array{1.0, 1.5, 4.0});
  draw.spread(draw.own_dtype("grid dtype", draw.dtype(), kFloats), grid, -reach, reach,
              choices.chance("round points", 30) ? 8 : 1001);
  draw.word("mode", {"linear", "nearest", "cubic"});
  draw.word("padding_mode", {"zeros", "border", "reflection"});
  draw.flag("align_corners", false);
}

std::vector<Term> sampled_on_grid(Call& in) {
  Term x = in[0];
  require_min_rank("x", Shape(x.dims()), 3);
  const int64_t axes = x.rank() - 2;
  Dims dims = in.extents(1, x.rank());
  dims.front() = x.extent(0);
  dims.back() = axes;
  const int64_t points = element_count(std::span(dims).subspan(1, axes));
  Term grid = in.shaped(1, dims).reshaped({dims[0], points, axes}).widened();
  // A runtime works in the narrower of the two dtypes, or in float32.
  grid = grid.as(x.dtype() == DType::float64 ? grid.dtype() : DType::float32);
  const bool is_aligned = in.attributes.flag("align_corners");
  std::vector<Term> coordinates;
  for (int64_t axis = 0; axis < axes; ++axis) {
    const auto extent = static_cast<double>(x.extent(2 + axis));
    const Term shifted = grid.at(2, axes - 1 - axis) + 1;
    coordinates.push_back(is_aligned ? shifted * ((extent - 1) / 2) : (shifted * extent - 1) * 0.5);
  }
  const std::string& mode = in.word("mode");
  const std::string& padding = in.word("padding_mode");
  const Outside mirror = is_aligned ? Outside::mirror_at_centre : Outside::mirror_at_edge;
  dims.pop_back();
  dims.insert(dims.begin() + 1, x.extent(1));
  // Cubic weights overshoot, so a partial sum may overflow where the whole does not.
  if (mode == "cubic" && is_float(x.dtype())) x = x + doubt_of_overflow(x, kMostOvershoot);
  // A runtime brings a point inside first, and then reads its neighbours with weights of 0.
  for (int64_t axis = 2; axis < x.rank() && mode != "nearest" && padding != "zeros"; ++axis)
    x = x + doubt_along(x, axis);
  return {sampled_at(x, coordinates,
                     mode == "linear"  ? Interpolation::linear
                     : mode == "cubic" ? Interpolation::cubic
                                       : Interpolation::nearest,
                     padding == "zeros"    ? Outside::zeros
                     : padding == "border" ? Outside::border
                                           : mirror)
              .reshaped(dims)};
}

void draw_affine_grid(Draw& draw) {
  const int64_t axes = draw.choices().chance("a volume", 35) ? 3 : 2;
  Dims size{draw.extent(), draw.choices().between("channels", 1, 3)};
  for (int64_t i = 0; i < axes; ++i) size.push_back(draw.positive_extent());
  draw.data({size[0], axes, axes + 1});
  draw.list(size);
  draw.flag("align_corners", false);
}

// Runtimes add up steps in float32. With aligned corners, a lone point is at -1 or at 0.
Bounded place_on_axis(Call& in, int64_t position, int64_t extent) {
  const auto i = static_cast<double>(position);
  const auto n = static_cast<double>(extent);
  const double radius = (8 + i) * kFloat32.unit_roundoff();
  if (!in.attributes.flag("align_corners")) return {(2 * i + 1) / n - 1, radius};
  if (extent > 1) return {2 * i / (n - 1) - 1, radius};
  in.certainty = Certainty::conventional;
  return {in.reading.pick({-1.0, 0.0, 1.0})};
}

std::vector<Term> transformed_grid(Call& in) {
  Dims dims = in.integers(1);
  if (dims.size() < 4 || dims.size() > 5 || std::ranges::min(dims) < 0)
    fail("size must be 4 or 5 extents, not {}", bracketed(dims));
  const Dims spatial(dims.begin() + 2, dims.end());
  const int64_t axes = std::ssize(spatial);
  const int64_t points = element_count(spatial);
  require_a_modest_table(points, axes + 1);
  std::vector<Bounded> base;
  for (int64_t point = 0; point < points; ++point) {
    const Dims index = unravel(point, spatial);
    for (int64_t axis = axes; axis-- > 0;)
      base.push_back(place_on_axis(in, index[axis], spatial[axis]));
    base.push_back({1});
  }
  const Term theta = in.shaped(0, {dims[0], axes, axes + 1});
  dims.erase(dims.begin() + 1);
  dims.push_back(axes);
  return {matrix_product(in.g.reals({points, axes + 1}, base, theta.dtype()), theta.flipped())
              .reshaped(dims)};
}

}  // namespace

Operator grid_sample() {
  return differentiable(
      {.name = "GridSample",
       .dtypes = kFloats,
       .operands = {{"x"}, parameter_operand("grid", kFloats)},
       .attributes = {flag_spec("align_corners", false),
                      word_spec("mode", {"linear", "nearest", "cubic"}),
                      word_spec("padding_mode", {"zeros", "border", "reflection"})},
       .draw = draw_grid_sample,
       .breaches = {breach::rank(0, 2, "rank 3 or more"),
                    breach::longer(1, -1, "grid must have shape")}},
      sampled_on_grid);
}

Operator affine_grid() {
  return differentiable({.name = "AffineGrid",
                         .dtypes = kFloats,
                         .operands = {{"theta"}, steering_operand("size")},
                         .attributes = {flag_spec("align_corners", false)},
                         .draw = draw_affine_grid,
                         .breaches = {breach::first_element(1, -3, "must be 4 or 5 extents"),
                                      breach::longer(0, -1, "theta must have shape")}},
                        transformed_grid);
}

}  // namespace tensorvet::ops
