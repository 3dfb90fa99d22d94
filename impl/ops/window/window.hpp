#pragma once

#include "ops/core/backward.hpp"
#include "ops/draw/draw.hpp"

// The window that convolution and pooling slide over the axes after the batch and the channels.

namespace tensorvet {

// The limit is far above any tensor that runs, and keeps a window's arithmetic from overflowing.
void require_modest_extents(std::string_view name, const Dims& dims);

struct WindowAxis {
  int64_t covered;  // The extent that it slides over.
  int64_t kernel;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t stops = Shape::kUnknown;

  int64_t span() const { return (kernel - 1) * dilation + 1; }
};

struct Window {
  static constexpr int64_t kPadding = -1;
  static constexpr int64_t kPastPadding = -2;  // Reached only with ceil_mode.
  static constexpr unsigned kReadings = 6;  // Three of a negative padding, for each of two shapes.

  // `x` is the input's shape, of rank 3 or more. Any extent may be unknown.
  static Window over(const Dims& x, const Dims& kernel, const Attributes& attributes,
                     Reading reading = {});

  // ConvTranspose's: it stops once for each element of `x`, and covers the output.
  static Window spreading(const Dims& x, const Dims& kernel, const Attributes& attributes,
                          Reading reading = {});

  // `leading`, and then one field of each axis.
  Dims extents(int64_t WindowAxis::* field, Dims leading = {}) const;
  int64_t count(int64_t WindowAxis::* field) const { return element_count(extents(field)); }

  // For each cell of the kernel at this stop, a position in one channel or a kind of padding.
  Dims taps(int64_t stop) const;

  std::vector<WindowAxis> axes;

  // ONNX's formulas give a negative padding here, or disagree with its own shape inference.
  Certainty certainty = Certainty::specified;
  Certainty shape_certainty = Certainty::specified;
};

// auto_pad, dilations, kernel_shape, pads and strides, and then `others`.
std::vector<AttributeSpec> window_attributes(std::vector<AttributeSpec> others);
std::vector<Breach> window_breaches(std::vector<Breach> others);
void derive_window_attributes(const Inference& in, Attributes& attributes);
Strings window_paths(const Inference& in);

enum class WindowUse : uint8_t { convolution, transposed_convolution, pooling };

// Sets all of those but kernel_shape, which it returns. It may lengthen an empty axis of `x`.
Dims draw_window(Draw& draw, Dims& x, WindowUse use);

// For an operator that has no auto_pad.
std::vector<AttributeSpec> explicit_window_attributes(std::vector<AttributeSpec> others);
Window explicit_window(const Dims& x, const Dims& kernel, const Attributes& attributes);
Dims draw_explicit_window(Draw& draw, Dims& x, WindowUse use);

// Draws the attributes of a Conv, and gives the shapes of its x and w.
std::pair<Dims, Dims> draw_convolution_shapes(Draw& draw);

// [batch, channels, ...] as [batch · channels, kernel cells, stops], with `filler` for padding.
Term unfolded(Term x, const Window& window, double filler);

// The reverse, which adds up where windows overlap.
Term folded(Term cells, const Window& window, const Dims& dims);

}  // namespace tensorvet
