#include <algorithm>
#include <cmath>

#include "base/checked.hpp"
#include "bounds/product.hpp"
#include "ops/core/axes.hpp"
#include "ops/product/summed_product.hpp"
#include "ops/window/window.hpp"

// Conv's weights are [outputs, inputs / group, ...], and ConvTranspose's [inputs, outputs / group,
// ...].

namespace tensorvet::ops {
namespace {

template <bool kTransposed>
Window window_of(const Dims& x, const Dims& w, const Attributes& attributes, Reading reading = {}) {
  const Dims kernel = attributes.has("kernel_shape") ? attributes.get<Dims>("kernel_shape")
                                                     : Dims(w.begin() + 2, w.end());
  return kTransposed ? Window::spreading(x, kernel, attributes, reading)
                     : Window::over(x, kernel, attributes, reading);
}

void draw_output_extents(Draw& draw, const Dims& x, const Dims& kernel) {
  Choices& choices = draw.choices();
  const auto window = [&] {
    return Window::spreading(x, kernel, draw.attributes.over({{"auto_pad", "NOTSET"}}));
  };
  if (choices.chance("output padding", 35)) {
    Dims extras;
    for (const WindowAxis& axis : window().axes)
      extras.push_back(choices.between("extra", 0, std::max(axis.stride, axis.dilation) - 1));
    draw.attributes.set("output_padding", extras);
  }
  if (choices.chance("output shape", 20)) {
    draw.attributes.set("output_shape", window().extents(&WindowAxis::covered));
    draw.attributes.erase("pads");
  }
}

template <bool kTransposed>
std::pair<Dims, Dims> draw_conv_shapes(Draw& draw) {
  Dims x = draw.shape(3);
  const int64_t group = draw.choices().chance("grouped", 35) ? draw.divisor("group", x[1]) : 1;
  const int64_t outputs = draw.extent();  // In each group.
  draw.set("group", group, 1);
  // The window's budget must count the outputs too.
  const int64_t batch = std::exchange(x[0], std::max<int64_t>(x[0], 1) * outputs);
  const Dims kernel = draw_window(
      draw, x, kTransposed ? WindowUse::transposed_convolution : WindowUse::convolution);
  x[0] = batch;
  if (draw.choices().chance("kernel_shape given", 50)) draw.attributes.set("kernel_shape", kernel);
  if (kTransposed) draw_output_extents(draw, x, kernel);
  Dims w = kTransposed ? Dims{x[1], outputs} : Dims{group * outputs, x[1] / group};
  w.insert(w.end(), kernel.begin(), kernel.end());
  return {x, w};
}

template <bool kTransposed>
void draw_conv(Draw& draw) {
  const auto [x, w] = draw_conv_shapes<kTransposed>(draw);
  draw.data(x);
  draw.data(w);
  const int64_t group = draw.attributes.over({{"group", 1}}).integer("group");
  if (draw.choices().chance("bias given", 55)) draw.data({kTransposed ? group * w[1] : w[0]});
}

template <bool kTransposed>
std::vector<TensorType> infer_conv(const Inference& in) {
  require_min_rank("x", in[0].shape, 3);
  const int64_t group = integer_at_least(in.attributes, "group", 1);
  if (!in[0].shape.has_rank()) return {{in[0].dtype, in[0].shape}};
  const Dims& x = in[0].shape.extents();
  const Dims w = in.extents(1, "w", std::ssize(x));
  if (w[0] != Shape::kUnknown && w[0] % group != 0)
    fail("group must divide the {} filters, not be {}", w[0], group);
  const int64_t all_groups =
      w[1] == Shape::kUnknown ? w[1] : checked_multiply(w[1], group, "an extent");
  if (!merge_extents(x[1], kTransposed ? w[0] : all_groups)) {
    fail("x must have the {} channels that w takes, not {}", kTransposed ? w[0] : all_groups, x[1]);
  }
  const int64_t channels = kTransposed ? all_groups : w[0];
  if (in.has(2)) require_shape("b", in[2].shape, Shape({channels}));
  const Window window = window_of<kTransposed>(x, w, in.attributes);
  require_shape("w", Shape(w), Shape(window.extents(&WindowAxis::kernel, {w[0], w[1]})));
  return {
      {in[0].dtype, Shape(window.extents(kTransposed ? &WindowAxis::covered : &WindowAxis::stops,
                                         {x[0], channels}))}};
}

// The extents of a call, with the channels of one group.
struct ConvLayout {
  int64_t inputs;
  int64_t outputs;
  int64_t cells;
  int64_t x_plane;
  int64_t y_plane;
};

// Adds the products of one group of one sample, at the stops from `first` on. `taps` has those of
// each stop.
template <bool kTransposed>
void convolve_group(const RealMath& math, const ConvLayout& it, const Bounded* x, const Bounded* w,
                    int64_t first, const Dims& taps, RealMath::Sum* sums) {
  const int64_t stops = std::ssize(taps) / it.cells;
  if constexpr (kTransposed) {
    const auto filters = Vectors<Bounded>::columns(w, it.inputs, it.outputs * it.cells);
    const Vectors<Bounded> pixels{x + first, stops, it.inputs, it.x_plane, 1};
    matrix_product(math, filters, pixels, [&](int64_t row, int64_t stop, const auto& sum) {
      const int64_t tap = taps[stop * it.cells + row % it.cells];
      if (tap >= 0) sums[row / it.cells * it.y_plane + tap].add(sum);
    });
  } else {
    const Vectors<Bounded> filters{w,        it.outputs,           it.inputs,
                                   it.cells, it.inputs * it.cells, it.cells};
    const Vectors<Bounded> covered{x, stops, it.inputs, it.x_plane, 0, it.cells, taps.data()};
    matrix_product(math, filters, covered, [&](int64_t filter, int64_t stop, const auto& sum) {
      sums[filter * it.y_plane + first + stop].add(sum);
    });
  }
}

template <bool kTransposed>
void evaluate_conv(const Evaluation& in) {
  constexpr int64_t kTapsAtATime = 1 << 18;
  ReferenceTensor& y = in.output();
  const Window window = window_of<kTransposed>(in[0].dims, in[1].dims, in.attributes, in.reading());
  y.dims = window.extents(kTransposed ? &WindowAxis::covered : &WindowAxis::stops,
                          {y.dims[0], y.dims[1]});
  y.shape_certainty = window.shape_certainty;
  if (element_count(y.dims) == 0) return;
  const int64_t groups = in.attributes.integer("group");
  const int64_t inputs = in[0].dims[1] / groups;
  const int64_t outputs = y.dims[1] / groups;
  const int64_t cells = window.count(&WindowAxis::kernel);
  const int64_t stops = inputs == 0 ? 0 : window.count(&WindowAxis::stops);
  const int64_t x_plane = element_count(std::span(in[0].dims).subspan(2));
  const int64_t y_plane = element_count(std::span(y.dims).subspan(2));
  require_affordable(y.dims[0] * y.dims[1] * stops, inputs * cells);

  const RealMath math(in[0].dtype, in.arithmetic);
  const std::vector<Bounded>& w = in[1].as<Bounded>();
  const Loaded pixels(math, in[0].as<Bounded>());
  const Loaded filters(math, w);
  std::vector<RealMath::Sum> sums(element_count(y.dims), RealMath::Sum(math));
  bool meets_padding = kTransposed;
  for (int64_t first = 0; first < stops;) {
    Dims taps;
    int64_t end = first;
    while (end < stops && std::ssize(taps) < kTapsAtATime)
      std::ranges::copy(window.taps(end++), std::back_inserter(taps));
    meets_padding = meets_padding || std::ranges::min(taps) < 0;
    for (int64_t group = 0; group < y.dims[0] * groups; ++group) {
      convolve_group<kTransposed>(math, {inputs, outputs, cells, x_plane, y_plane},
                                  pixels.data() + group * inputs * x_plane,
                                  filters.data() + group % groups * inputs * outputs * cells, first,
                                  taps, sums.data() + group * outputs * y_plane);
    }
    first = end;
  }
  const std::vector<Bounded> bias = in.has(2) ? in.loaded(2) : std::vector<Bounded>(y.dims[1]);
  // Padding may be skipped, or be zeros that an infinite weight turns into NaN.
  std::vector<bool> spoils_padding(y.dims[1]);
  for (int64_t i = 0; meets_padding && i < std::ssize(w); ++i) {
    if (std::isfinite(w[i].value)) continue;
    const int64_t filter = i / cells;
    spoils_padding[kTransposed ? filter / outputs / inputs * outputs + filter % outputs
                               : filter / inputs] = true;
  }
  std::vector<Bounded> results(sums.size());
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    sums[i].add(bias[i / y_plane % y.dims[1]]);
    results[i] = math.store(sums[i].total());
    if (!spoils_padding[i / y_plane % y.dims[1]]) continue;
    results[i].value = in.reading().after(Window::kReadings).pick({results[i].value, kNaN});
    results[i].certainty = loosest(results[i].certainty, Certainty::conventional);
  }
  y.elements = std::move(results);
  y.loosen(window.certainty);
}

// The gradient of Conv's input, as one sum over the channels and the kernel's cells.
Term spread_back(Backward& g, const Window& window) {
  if (g.head().size() == 0 || g[0].size() == 0) return g.filled(g[0].dims(), 0, g[0].dtype());
  Term spread = g.head().then("ConvTranspose", {g[1]},
                              {{"dilations", window.extents(&WindowAxis::dilation)},
                               {"group", g.attributes().integer("group")},
                               {"strides", window.extents(&WindowAxis::stride)}});
  for (int64_t axis = 2; axis < spread.rank(); ++axis) {
    const WindowAxis& along = window.axes[axis - 2];
    const int64_t end = along.before + along.covered;
    if (const int64_t unreached = end - spread.dims()[axis]; unreached > 0)
      spread = spread.then("Pad", {g.list({0, unreached}), like(spread, 0), g.list({axis})});
    spread = spread.slice(axis, along.before, end);
  }
  return spread;
}

// The weights' gradient, and that of ConvTranspose's input, are matrix products with the unfolded
// tensor that the window covers.
template <bool kTransposed>
void gradient_of_conv(Backward& g) {
  const Window window = window_of<kTransposed>(g[0].dims(), g[1].dims(), g.attributes());
  const int64_t group = g.attributes().integer("group");
  const int64_t batch = g[0].dims()[0];
  const int64_t stops = window.count(&WindowAxis::stops);
  const Dims matrices{group, g[1].dims()[0] / group,
                      g[1].dims()[1] * window.count(&WindowAxis::kernel)};
  const Term w = g[1].reshaped(matrices);
  const Term cells = unfolded(kTransposed ? g.head() : g[0], window, 0)
                         .reshaped({batch, group, matrices[2], stops});
  const Term at_stops =
      (kTransposed ? g[0] : g.head()).reshaped({batch, group, matrices[1], stops});
  g.give(0, kTransposed ? w.then("MatMul", {cells}).reshaped(g[0].dims()) : spread_back(g, window));
  g.give(1, product_summed_to(at_stops, cells.flipped(), matrices).reshaped(g[1].dims()));
  Dims others = counting(g[0].rank());
  others.erase(others.begin() + 1);
  g.give(2, g.head().sum(others).reshaped({g.head().dims()[1]}));
}

template <bool kTransposed>
Operator convolution(std::string_view name, std::vector<AttributeSpec> attributes) {
  attributes.push_back(integer_spec("group", 1));
  return {
      .name = name,
      .dtypes = kFloats,
      .operands = {{"x"}, {"w"}, omissible({"b"})},
      .attributes = window_attributes(std::move(attributes)),
      .draw = draw_conv<kTransposed>,
      .infer = infer_conv<kTransposed>,
      .evaluate = evaluate_conv<kTransposed>,
      .derive_attributes = derive_window_attributes,
      .special_paths = window_paths,
      .gradient = gradient_of_conv<kTransposed>,
      .breaches = window_breaches(
          {breach::attribute("group", -2, "must be at least 1"), breach::longer(0, 1, "channels"),
           breach::longer(2, 0, "b must have shape"), breach::rank(1, 7, "w must have rank")}),
      .cost = cost_of_a_product,
      .independence = [](const Inference& in, const Dims&,
                         int64_t axis) -> std::optional<InputAxes> {
        if (axis == 0) return InputAxes{{0, 0}};
        if (axis > 1 || in.attributes.integer("group") != 1) return std::nullopt;
        return InputAxes{{1, kTransposed ? 1 : 0}, {2, 0}};
      }};
}

}  // namespace

Operator conv() { return convolution<false>("Conv", {}); }

Operator conv_transpose() {
  Operator op = convolution<true>("ConvTranspose", {{"output_padding", AttributeType::integers},
                                                    {"output_shape", AttributeType::integers}});
  op.derive_attributes = [](const Inference& in, Attributes& attributes) {
    derive_window_attributes(in, attributes);
    if (!attributes.has("strides")) return;
    attributes =
        attributes.over({{"output_padding", Dims(attributes.get<Dims>("strides").size(), 0)}});
  };
  op.breaches.push_back(breach::first_entry("output_padding", 40, "below the stride"));
  return op;
}

}  // namespace tensorvet::ops

std::pair<tensorvet::Dims, tensorvet::Dims> tensorvet::draw_convolution_shapes(Draw& draw) {
  return ops::draw_conv_shapes<false>(draw);
}
