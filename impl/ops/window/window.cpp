#include "ops/window/window.hpp"

#include <algorithm>

#include "base/checked.hpp"
#include "ops/core/axes.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

void check_window_list(std::string_view name, const Dims& list, size_t length, int64_t least) {
  if (list.size() != length) fail("{} must have {} entries, not {}", name, length, bracketed(list));
  for (const int64_t each : list) {
    if (each >= least && each <= kMaxEvaluatedElements) continue;
    fail("{} must lie between {} and {}, not be {}", name, least,
         with_commas(kMaxEvaluatedElements), bracketed(list));
  }
}

Dims window_list(const Attributes& attributes, std::string_view name, size_t length,
                 int64_t least) {
  Dims list = attributes.has(name) ? attributes.get<Dims>(name) : Dims(length, least);
  check_window_list(name, list, length, least);
  return list;
}

std::vector<WindowAxis> axes_as_given(const Dims& x, const Dims& kernel,
                                      const Attributes& attributes) {
  const size_t rank = x.size() - 2;
  require_modest_extents("x", x);
  if (std::ranges::count(kernel, Shape::kUnknown) == 0 || attributes.has("kernel_shape")) {
    check_window_list("kernel_shape", kernel, rank, 1);
    if (element_count(kernel) > kMaxEvaluatedElements)
      fail("the kernel {} is above the limit of {} elements", bracketed(kernel),
           with_commas(kMaxEvaluatedElements));
  }
  const Dims strides = window_list(attributes, "strides", rank, 1);
  const Dims dilations = window_list(attributes, "dilations", rank, 1);
  const Dims pads = window_list(attributes, "pads", 2 * rank, 0);
  if (attributes.get<std::string>("auto_pad") != "NOTSET" && std::ranges::max(pads) > 0) {
    fail("pads must be 0 beside auto_pad, not {}", bracketed(pads));
  }
  std::vector<WindowAxis> axes(rank);
  for (size_t i = 0; i < rank; ++i)
    axes[i] = {x[2 + i], kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]};
  return axes;
}

// The odd one goes to the end for SAME_UPPER, and otherwise to the front.
void share_padding(Window& window, WindowAxis& axis, int64_t total, std::string_view auto_pad,
                   Reading reading) {
  int64_t half = total / 2;
  if (total < 0) {
    // Nothing is padded, or else the formula crops, with its half rounded either way.
    window.certainty = Certainty::conventional;
    half = reading.pick<int64_t>({0, half, total - half});
    total = reading.pick<int64_t>({0, total, total});
  }
  axis.before = auto_pad == "SAME_UPPER" ? half : total - half;
  axis.after = total - axis.before;
}

// The position in all of `dims` of each cell at each stop. Padding is one past the last.
Term cell_positions(Composer& g, const Window& window, const Dims& dims) {
  const int64_t channels = dims[0] * dims[1];
  const int64_t cells = window.count(&WindowAxis::kernel);
  const int64_t stops = window.count(&WindowAxis::stops);
  const int64_t plane = window.count(&WindowAxis::covered);
  if (checked_multiply(checked_multiply(channels, cells, "a count"), stops, "a count") >
      kMaxEvaluatedElements) {
    fail("its windows hold more than the limit of {} elements", with_commas(kMaxEvaluatedElements));
  }
  Dims positions(channels * cells * stops);
  for (int64_t stop = 0; stop < stops && channels > 0; ++stop) {
    const Dims taps = window.taps(stop);
    for (int64_t row = 0; row < channels * cells; ++row) {
      const int64_t tap = taps[row % cells];
      positions[row * stops + stop] = tap < 0 ? channels * plane : row / cells * plane + tap;
    }
  }
  return g.integers({channels, cells, stops}, positions);
}

constexpr int64_t kMostElementsToWiden = 100;

// A binding may list kernels that are wider than those drawn, and the input grows to fit.
void take_listed_kernel(Draw& draw, Window& window) {
  const AttributeLimits& limits = draw.style().limits.attributes;
  const auto listed = limits.find("kernel_shape");
  if (listed == limits.end() || listed->second.empty()) return;
  const auto value =
      listed_value(draw.choices().pick("listed kernel", listed->second), AttributeType::integers);
  const Dims kernel = value ? std::get<Dims>(*value) : Dims();
  if (kernel.size() != window.axes.size() || std::ranges::min(kernel) < 1 ||
      element_count(kernel) > 4 * kMostElementsToWiden)
    return;
  for (size_t i = 0; i < kernel.size(); ++i) {
    WindowAxis& axis = window.axes[i];
    axis.kernel = kernel[i];
    axis.before = std::min(axis.before, axis.kernel - 1);
    axis.after = std::min(axis.after, axis.kernel - 1);
    axis.covered += axis.span() - 1;
  }
}

// `room` is the factor by which the work may still grow.
WindowAxis draw_window_axis(Choices& choices, int64_t extent, WindowUse use, bool has_pads,
                            int64_t& room) {
  WindowAxis axis{
      extent, std::array<int64_t, 6>{
                  2, 3, 1, 4, 5,
                  std::max<int64_t>(extent, 1)}[choices.weighted("kernel", {6, 7, 3, 1, 1, 1})]};
  axis.stride += static_cast<int64_t>(choices.weighted("stride", {6, 3, 1}));
  axis.dilation += static_cast<int64_t>(choices.weighted("dilation", {12, 3, 1}));
  axis.before = static_cast<int64_t>(choices.weighted("pad before", {5, 4, 1, 1}));
  axis.after = choices.chance("pads differ", 30)
                   ? static_cast<int64_t>(choices.weighted("pad after", {5, 4, 1, 1}))
                   : axis.before;
  if (!has_pads) axis.before = axis.after = 0;
  const auto fit = [&] {
    // A pool's window that holds only padding has no value.
    const int64_t most = use == WindowUse::pooling ? axis.kernel - 1 : axis.span();
    axis.before = std::min(axis.before, most);
    axis.after = std::min(axis.after, most);
    return use == WindowUse::transposed_convolution
               ? axis.before + axis.after < axis.stride * (extent - 1) + axis.span()
               : axis.span() <= extent + axis.before + axis.after;
  };
  while (!fit() && axis.kernel > 1) --(axis.dilation > 1 ? axis.dilation : axis.kernel);
  const int64_t reach = use == WindowUse::transposed_convolution
                            ? axis.stride * extent + axis.span() + axis.dilation
                            : extent + axis.before + axis.after;
  const int64_t growth = axis.kernel * parts_in(reach, std::max<int64_t>(extent, 1));
  if (!fit() || growth > room) return {std::max<int64_t>(extent, 1), 1};
  room /= growth;
  return axis;
}

}  // namespace

void require_modest_extents(std::string_view name, const Dims& dims) {
  if (std::ranges::max(dims) > kMaxStride)
    fail("{} has an extent above {}", name, with_commas(kMaxStride));
}

Window Window::over(const Dims& x, const Dims& kernel, const Attributes& attributes,
                    Reading reading) {
  Window window{axes_as_given(x, kernel, attributes)};
  const auto& auto_pad = attributes.get<std::string>("auto_pad");
  const bool rounds_up = attributes.has("ceil_mode") && attributes.flag("ceil_mode");
  for (WindowAxis& axis : window.axes) {
    if (axis.covered == Shape::kUnknown || axis.kernel == Shape::kUnknown) continue;
    if (auto_pad.starts_with("SAME")) {
      axis.stops = parts_in(axis.covered, axis.stride);
      share_padding(window, axis, (axis.stops - 1) * axis.stride + axis.span() - axis.covered,
                    auto_pad, reading);
      continue;
    }
    const int64_t travel = axis.covered + axis.before + axis.after - axis.span();
    if (travel <= (rounds_up && auto_pad == "NOTSET" ? -axis.stride : -1)) {
      fail("the kernel must fit in the padded input, but {} spans {} of {}", bracketed(kernel),
           axis.span(), travel + axis.span());
    }
    axis.stops = travel / axis.stride + 1;
    if (!rounds_up) continue;
    if (auto_pad == "VALID") {
      if (travel % axis.stride != 0) window.shape_certainty = Certainty::conventional;
      if (reading.after(3).pick({true, false})) continue;
    }
    axis.stops = parts_in(travel, axis.stride) + 1;
    // A window that would start in the padding behind is dropped.
    if ((axis.stops - 1) * axis.stride >= axis.covered + axis.before) --axis.stops;
  }
  return window;
}

Window Window::spreading(const Dims& x, const Dims& kernel, const Attributes& attributes,
                         Reading reading) {
  Window window{axes_as_given(x, kernel, attributes)};
  const size_t rank = window.axes.size();
  const auto& auto_pad = attributes.get<std::string>("auto_pad");
  const Dims extras = window_list(attributes, "output_padding", rank, 0);
  const Dims asked = window_list(attributes, "output_shape", rank, 1);
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window.axes[i];
    axis.stops = std::exchange(axis.covered, Shape::kUnknown);
    if (extras[i] >= std::max(axis.stride, axis.dilation)) {
      fail("output_padding must be below the stride or the dilation, not {}", bracketed(extras));
    }
    if (axis.stops == 0)
      fail("x must have an element on each spatial axis, not shape {}", bracketed(x));
    if (axis.stops == Shape::kUnknown || axis.kernel == Shape::kUnknown) continue;
    const int64_t spread = checked_multiply(axis.stride, axis.stops, "an extent");
    const int64_t full = checked_add(spread, axis.span() + extras[i] - axis.stride, "an extent");
    if (attributes.has("output_shape") || auto_pad.starts_with("SAME")) {
      axis.covered = attributes.has("output_shape") ? asked[i] : spread;
      const int64_t added = attributes.has("output_shape") ? 0 : extras[i];
      if (full < axis.covered || added > 0) {
        window.shape_certainty = Certainty::conventional;
        axis.covered = reading.after(3).pick({axis.covered, std::min(axis.covered + added, full)});
      }
      share_padding(window, axis, full - axis.covered, auto_pad, reading);
    } else {
      axis.covered = full - axis.before - axis.after;
    }
    if (axis.covered < 1)
      fail("pads must leave some of the {} outputs, not be {} and {}", full, axis.before,
           axis.after);
  }
  return window;
}

Dims Window::extents(int64_t WindowAxis::* field, Dims leading) const {
  for (const WindowAxis& axis : axes) leading.push_back(axis.*field);
  return leading;
}

Dims Window::taps(int64_t stop) const {
  const Dims index = unravel(stop, extents(&WindowAxis::stops));
  Dims found{0};
  for (size_t i = 0; i < axes.size(); ++i) {
    const WindowAxis& axis = axes[i];
    Dims longer;
    longer.reserve(found.size() * axis.kernel);
    for (const int64_t outer : found) {
      for (int64_t cell = 0; cell < axis.kernel; ++cell) {
        const int64_t at = index[i] * axis.stride + cell * axis.dilation - axis.before;
        const int64_t own = at >= axis.covered + axis.after ? kPastPadding
                            : at < 0 || at >= axis.covered  ? kPadding
                                                            : at;
        longer.push_back(outer < 0 || own < 0 ? std::min(outer, own) : outer * axis.covered + own);
      }
    }
    found = std::move(longer);
  }
  return found;
}

std::vector<AttributeSpec> window_attributes(std::vector<AttributeSpec> others) {
  others.insert(others.begin(),
                {word_spec("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}),
                 {"dilations", AttributeType::integers},
                 {"kernel_shape", AttributeType::integers},
                 {"pads", AttributeType::integers},
                 {"strides", AttributeType::integers}});
  return others;
}

std::vector<Breach> window_breaches(std::vector<Breach> others) {
  others.push_back(breach::rank(0, 2, "rank 3 or more"));
  for (const std::string_view name : {"dilations", "pads", "strides"}) {
    others.push_back(breach::extra_entry(name));
    others.push_back(breach::first_entry(name, -3, "must lie between"));
  }
  return others;
}

void derive_window_attributes(const Inference& in, Attributes& attributes) {
  if (!in[0].shape.has_rank() || in[0].shape.rank() < 3) return;
  const int64_t rank = in[0].shape.rank() - 2;
  attributes = attributes.over(
      {{"dilations", Dims(rank, 1)}, {"pads", Dims(2 * rank, 0)}, {"strides", Dims(rank, 1)}});
  if (!in.has(1) || !in[1].shape.is_known() || in[1].shape.rank() != rank + 2) return;
  const Dims& w = in[1].shape.extents();
  attributes = attributes.over({{"kernel_shape", Dims(w.begin() + 2, w.end())}});
}

Strings window_paths(const Inference& in) {
  Strings paths;
  const auto add_if_above = [&](std::string_view name, int64_t usual, std::string_view path) {
    if (in.attributes.has(name) && std::ranges::max(in.attributes.get<Dims>(name)) > usual)
      paths.emplace_back(path);
  };
  add_if_above("dilations", 1, "a dilation");
  add_if_above("strides", 1, "a stride");
  add_if_above("pads", 0, "padding");
  add_if_above("output_padding", 0, "output_padding");
  add_if_above("output_shape", 0, "output_shape");

  return paths;
}

Dims draw_window(Draw& draw, Dims& x, WindowUse use) {
  Choices& choices = draw.choices();
  const bool is_automatic = choices.chance("automatic padding", 25);
  if (is_automatic) draw.word("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  int64_t room = 40 * std::min<int64_t>(draw.style().budget, 10'000);
  Window window;
  for (size_t i = 0; i < x.size(); ++i) {
    if (i >= 2 && use != WindowUse::convolution) x[i] = std::max<int64_t>(x[i], 1);
    room /= std::max<int64_t>(x[i], 1);
  }
  if (draw.is_large()) room = 100;
  for (size_t i = 2; i < x.size(); ++i)
    window.axes.push_back(draw_window_axis(choices, x[i], use, !is_automatic, room));
  if (element_count(x) <= kMostElementsToWiden) take_listed_kernel(draw, window);
  x = window.extents(&WindowAxis::covered, {x[0], x[1]});
  const auto set_list = [&](std::string_view name, const Dims& list, int64_t usual) {
    if (std::ranges::max(list) > usual || choices.chance("default spelled out", 40))
      draw.attributes.set(name, list);
  };
  set_list("strides", window.extents(&WindowAxis::stride), 1);
  set_list("dilations", window.extents(&WindowAxis::dilation), 1);
  if (!is_automatic)
    set_list("pads", window.extents(&WindowAxis::after, window.extents(&WindowAxis::before)), 0);
  return window.extents(&WindowAxis::kernel);
}

std::vector<AttributeSpec> explicit_window_attributes(std::vector<AttributeSpec> others) {
  for (const std::string_view name : {"dilations", "pads", "strides"})
    others.push_back({name, AttributeType::integers});
  return others;
}

Window explicit_window(const Dims& x, const Dims& kernel, const Attributes& attributes) {
  return Window::over(x, kernel, attributes.over({{"auto_pad", "NOTSET"}}));
}

Dims draw_explicit_window(Draw& draw, Dims& x, WindowUse use) {
  const Dims kernel = draw_window(draw, x, use);
  draw.attributes.erase("auto_pad");
  return kernel;
}

Term unfolded(Term x, const Window& window, double filler) {
  Composer& g = x.owner();
  return x.reshaped({x.size()})
      .then("Pad", {g.list({0, 1}), like(x, filler)})
      .then("Gather", {cell_positions(g, window, x.dims())});
}

Term folded(Term cells, const Window& window, const Dims& dims) {
  const Term positions = cell_positions(cells.owner(), window, dims);
  const int64_t count = element_count(dims);
  return sum_by_position(cells.reshaped(positions.dims()), positions, count + 1)
      .slice(0, 0, count)
      .reshaped(dims);
}

}  // namespace tensorvet
