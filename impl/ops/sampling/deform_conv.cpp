#include <numeric>

#include "ops/sampling/taps.hpp"
#include "ops/window/window.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::ops {
namespace {

enum DeformInput : uint8_t { kWeights = 1, kOffset, kBias, kModulation };

void draw_deform_conv(Draw& draw) {
  const int64_t outputs = draw.few("outputs", 3);
  draw.few("room for taps", 40);
  Dims x = draw.choices().chance("any rank", 15) ? draw.shape(3, 5) : draw.shape(4, 4);
  for (int64_t& extent : std::span(x).subspan(1)) extent = std::clamp<int64_t>(extent, 1, 33);
  const int64_t group = draw.divisor("group", x[1]);
  const int64_t offset_group = draw.divisor("offset_group", x[1]);
  const Dims kernel = draw_explicit_window(draw, x, WindowUse::pooling);
  const Window window = explicit_window(x, kernel, draw.attributes);
  const int64_t cells = offset_group * element_count(kernel);
  draw.set("group", group, 1);
  draw.set("offset_group", offset_group, 1);
  if (draw.choices().chance("kernel_shape given", 50)) draw.attributes.set("kernel_shape", kernel);
  draw.data(x);
  draw.data(window.extents(&WindowAxis::kernel, {group * outputs, x[1] / group}));
  draw.spread(draw.dtype(), window.extents(&WindowAxis::stops, {x[0], cells * std::ssize(kernel)}),
              -2, 2, draw.choices().chance("round offsets", 30) ? 8 : 1001);
  if (draw.gives("bias given")) draw.data({group * outputs});
  if (draw.gives("mask given")) draw.data(window.extents(&WindowAxis::stops, {x[0], cells}));
}

// [cells, stops]: where each cell of the kernel lies on one axis, before its offset.
Term regular_coordinates(Composer& g, const Window& window, size_t axis) {
  const WindowAxis& along = window.axes[axis];
  const auto scaled = [&](int64_t WindowAxis::* field, int64_t factor) {
    Dims places(window.count(field));
    require_a_modest_table(std::ssize(places), 1);
    for (int64_t i = 0; i < std::ssize(places); ++i)
      places[i] = unravel(i, window.extents(field))[axis] * factor;
    return g.list(places);
  };
  return scaled(&WindowAxis::kernel, along.dilation).unsqueezed({1}) +
         scaled(&WindowAxis::stops, along.stride) - static_cast<double>(along.before);
}

int64_t divisor_of(const Call& in, std::string_view name, int64_t count) {
  const int64_t groups = integer_at_least(in.attributes, name, 1);
  if (count % groups != 0) fail("{} must divide {}, not be {}", name, count, groups);
  return groups;
}

std::vector<Term> deformed_convolution(Call& in) {
  Dims x = in[0].dims();
  require_min_rank("x", Shape(x), 3);
  const Dims w = in.extents(kWeights, std::ssize(x));
  const Window window =
      explicit_window(x,
                      in.attributes.over({{"kernel_shape", Dims(w.begin() + 2, w.end())}})
                          .get<Dims>("kernel_shape"),
                      in.attributes);
  const int64_t batch = x[0];
  const int64_t group = divisor_of(in, "group", std::gcd(x[1], w[0]));
  const int64_t offset_group = divisor_of(in, "offset_group", x[1]);
  const int64_t cells = window.count(&WindowAxis::kernel);
  const int64_t stops = window.count(&WindowAxis::stops);
  const int64_t axes = std::ssize(window.axes);
  const auto at_stops = [&](int64_t channels) {
    return window.extents(&WindowAxis::stops, {batch, channels});
  };
  const Term filters =
      in.shaped(kWeights, window.extents(&WindowAxis::kernel, {w[0], x[1] / group}))
          .reshaped({group, w[0] / group, w[1] * cells});
  const Term offsets = in.shaped(kOffset, at_stops(offset_group * cells * axes))
                           .reshaped({batch * offset_group, cells, axes, stops})
                           .widened();
  std::vector<Term> coordinates;
  coordinates.reserve(axes);
  for (int64_t axis = 0; axis < axes; ++axis) {
    coordinates.push_back(
        (offsets.at(2, axis) + regular_coordinates(in.g, window, axis).as(offsets.dtype()))
            .reshaped({batch * offset_group, cells * stops}));
  }
  x[0] *= offset_group;
  x[1] /= offset_group;
  Term read = sampled_at(in[0].reshaped(x), coordinates, Interpolation::linear, Outside::zeros);
  if (in.has(kModulation))
    read =
        read *
        in.shaped(kModulation, at_stops(offset_group * cells)).reshaped({x[0], 1, cells * stops});
  Term y = matrix_product(filters, read.reshaped({batch, group, w[1] * cells, stops}))
               .reshaped({batch, w[0], stops});
  if (in.has(kBias)) y = y + in.shaped(kBias, {w[0]}).unsqueezed({1});
  return {y.reshaped(at_stops(w[0]))};
}

}  // namespace

Operator deform_conv() {
  return differentiable(
      {.name = "DeformConv",
       .dtypes = kFloats,
       .operands = {{"x"}, {"w"}, {"offset"}, omissible({"b"}), omissible({"mask"})},
       .attributes = explicit_window_attributes({integer_spec("group", 1),
                                                 {"kernel_shape", AttributeType::integers},
                                                 integer_spec("offset_group", 1)}),
       .draw = draw_deform_conv,
       .special_paths = window_paths,
       .breaches = {breach::longer(kOffset, 1, "offset must have shape"),
                    breach::attribute("offset_group", 1009, "must divide")}},
      deformed_convolution);
}

}  // namespace tensorvet::ops
