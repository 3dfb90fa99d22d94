#include "ops/core/axes.hpp"
#include "ops/core/body.hpp"
#include "ops/window/window.hpp"

// The operators that put windows back where they came from.

namespace tensorvet::ops {
namespace {

void draw_col2im(Draw& draw) {
  Dims image = draw.shape(3, 5);
  const Dims block = draw_explicit_window(draw, image, WindowUse::transposed_convolution);
  // That kind of window need not fit, so the image grows until it does.
  const Dims dilations =
      draw.attributes.over({{"dilations", Dims(block.size(), 1)}}).get<Dims>("dilations");
  for (size_t i = 0; i < block.size(); ++i)
    image[2 + i] = std::max(image[2 + i], (block[i] - 1) * dilations[i] + 1);
  const Window window = explicit_window(image, block, draw.attributes);
  draw.data({image[0], image[1] * element_count(block), window.count(&WindowAxis::stops)});
  draw.list({image.begin() + 2, image.end()});
  draw.list(block);
}

std::vector<Term> columns_to_image(Call& in) {
  const Dims x = in.extents(0, 3);
  Dims image = in.integers(1);
  const Dims block = in.integers(2);
  if (image.empty() || block.size() != image.size() || std::ranges::min(image) < 0 ||
      std::ranges::min(block) < 1)
    fail("image_shape and block_shape must be extents of one rank, not {} and {}", bracketed(image),
         bracketed(block));
  image.insert(image.begin(), {x[0], x[1] / element_count(block)});
  const Window window = explicit_window(image, block, in.attributes);
  return {folded(
      in.shaped(0, {x[0], image[1] * element_count(block), window.count(&WindowAxis::stops)}),
      window, image)};
}

Dims unpooled_dims(const Dims& x, const Attributes& attributes) {
  return Window::spreading(x, attributes.get<Dims>("kernel_shape"),
                           attributes.over({{"auto_pad", "NOTSET"}}))
      .extents(&WindowAxis::covered, {x[0], x[1]});
}

void draw_max_unpool(Draw& draw) {
  Dims x = draw.shape(3, 5);
  Dims kernel(x.size() - 2);
  Dims strides(kernel.size());
  Dims pads(2 * kernel.size());
  for (size_t i = 0; i < kernel.size(); ++i) {
    x[2 + i] = std::max<int64_t>(x[2 + i], 1);
    kernel[i] = draw.few("kernel", 3);
    strides[i] = draw.choices().between("stride", 1, kernel[i]);
    pads[i] = kernel[i] > 1 && draw.choices().chance("padded", 25) ? 1 : 0;
  }
  draw.attributes = {{"kernel_shape", kernel}};
  if (std::ranges::max(strides) > 1) draw.attributes.set("strides", strides);
  if (std::ranges::max(pads) > 0) draw.attributes.set("pads", pads);
  Dims y = unpooled_dims(x, draw.attributes);
  draw.data(x);
  // One place in each stretch of the result, so that no two are the same.
  Dims places = counting(element_count(x));
  const int64_t stretch = places.empty() ? 1 : element_count(y) / std::ssize(places);
  const std::vector<uint64_t> offsets = draw.choices().many("index", places.size(), stretch - 1);
  for (int64_t& place : places) place = place * stretch + static_cast<int64_t>(offsets[place]);
  draw.integers(DType::int64, x, places);
  if (!draw.gives("output_shape given", 30)) return;
  y.back() += draw.choices().between("wider by", 0, strides.back() - 1);
  draw.list(y);
}

std::vector<Term> unpooled(Call& in) {
  require_min_rank("x", Shape(in[0].dims()), 3);
  const Dims inferred = unpooled_dims(in[0].dims(), in.attributes);
  in.shaped(2, {in[0].rank()});
  const Dims dims = in.has(2) ? in.integers(2) : inferred;
  if (std::ranges::min(dims) < 0)
    fail("output_shape must not be negative, as {} is", bracketed(dims));
  const Dims flat{in[0].size()};
  return {in.g.filled({element_count(dims)}, 0, in[0].dtype())
              .then("ScatterElements",
                    {in.shaped(1, in[0].dims()).reshaped(flat), in[0].reshaped(flat)})
              .reshaped(dims)};
}

}  // namespace

Operator col2im() {
  return differentiable(
      {.name = "Col2Im",
       .dtypes = kCommonDTypes,
       .operands = {{"x"}, steering_operand("image_shape"), steering_operand("block_shape")},
       .attributes = explicit_window_attributes({}),
       .draw = draw_col2im,
       .special_paths = window_paths,
       .breaches = {breach::longer(0, 2, "x must have shape"),
                    breach::first_element(2, -3, "must be extents")}},
      columns_to_image);
}

Operator max_unpool() {
  return differentiable({.name = "MaxUnpool",
                         .dtypes = kFloats,
                         .operands = {{"x"},
                                      index_operand("places", {DType::int64}),
                                      omissible(steering_operand("output_shape"))},
                         .attributes = {{"kernel_shape", AttributeType::integers},
                                        {"pads", AttributeType::integers},
                                        {"strides", AttributeType::integers}},
                         .draw = draw_max_unpool,
                         .special_paths = window_paths,
                         .breaches = {breach::missing_attribute("kernel_shape"),
                                      breach::longer(1, 0, "places must have shape")}},
                        unpooled);
}

}  // namespace tensorvet::ops
