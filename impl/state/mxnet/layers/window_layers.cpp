#include <algorithm>
#include <cmath>

#include "ops/core/registry.hpp"
#include "ops/window/window.hpp"
#include "state/mxnet/layers/families.hpp"

namespace tensorvet {
namespace {

// One entry for each of the kernel's axes. `least` is also the default.
Dims window_tuple(Parameters& p, std::string_view key, size_t rank, int64_t least) {
  Dims given = p.tuple(key);
  if (given.empty()) return Dims(rank, least);
  if (given.size() != rank || std::ranges::min(given) < least)
    fail("attribute {} must be {} of at least {}, not {}", key, counted(rank, "number"), least,
         bracketed(given));
  return given;
}

Dims kernel_tuple(Parameters& p) {
  const size_t rank = p.tuple("kernel").size();
  if (rank < 1 || rank > 3) fail("attribute kernel must have 1 to 3 entries, not {}", rank);
  return window_tuple(p, "kernel", rank, 1);
}

void require_channels_first(Parameters& p) { p.word_or_first("layout", {"NCHW", "NCW", "NCDHW"}); }

Dims followed_by(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Layer convolution_layer(Parameters& p) {
  p.ignore({"workspace", "cudnn_tune", "cudnn_off"});
  require_channels_first(p);
  const Dims kernel = kernel_tuple(p);
  const Dims pad = window_tuple(p, "pad", kernel.size(), 0);
  const int64_t filters = p.count("num_filter");
  const int64_t groups = p.count("num_group", 1);
  const Attributes attributes{{"strides", window_tuple(p, "stride", kernel.size(), 1)},
                              {"dilations", window_tuple(p, "dilate", kernel.size(), 1)},
                              {"pads", followed_by(pad, pad)},
                              {"kernel_shape", kernel},
                              {"group", groups}};
  Layer layer{.inputs = {"data", "weight", "bias"}};
  if (p.flag("no_bias", false)) layer.inputs.pop_back();
  layer.shapes = [=](ShapeFacts& facts) {
    facts.learn_input(0, Shape::of_rank(2 + std::ssize(kernel)));
    const Shape& x = facts.inputs[0];
    require_modest_extents("data", x.extents());
    if (x[1] != Shape::kUnknown && x[1] % groups != 0)
      fail("num_group must divide the {} channels, not be {}", x[1], groups);
    facts.learn_input(1, Shape(followed_by({filters, x[1] < 0 ? x[1] : x[1] / groups}, kernel)));
    const Shape& w = facts.inputs[1];
    facts.learn_input(0, with_extent(x, 1, product_of(Dims{w[1], groups})));
    if (facts.inputs.size() > 2) facts.learn_input(2, Shape({filters}));
    const InputTypes types{TensorType{DType::float32, x}, TensorType{DType::float32, w}};
    facts.learn_output(infer(operator_named("Conv"), types, attributes).front().shape);
    share_extent(facts, 0);
  };
  layer.forward = [=](Lowering& node) {
    node.set_output(node[0].then("Conv", node.inputs_from(1), attributes));
  };
  return layer;
}

struct PoolingSettings {
  std::string_view type;
  std::string_view convention;
  bool counts_padding;
  Dims kernel;  // Empty for a global pool.
  Dims stride;
  Dims pad;

  int64_t stops(size_t axis, int64_t extent) const {
    if (kernel.empty()) return 1;
    if (extent == Shape::kUnknown) return extent;
    const int64_t step = stride[axis];
    if (convention == "same") return (extent + step - 1) / step;
    const int64_t travel = extent + 2 * pad[axis] - kernel[axis];
    if (travel < 0)
      fail("the kernel {} exceeds the padded extent {}", bracketed(kernel), travel + kernel[axis]);
    return 1 + (travel + (convention == "full" ? step - 1 : 0)) / step;
  }

  void infer_shapes(ShapeFacts& facts) const {
    if (!kernel.empty()) facts.learn_input(0, Shape::of_rank(2 + std::ssize(kernel)));
    require_min_rank("data", facts.inputs[0], 3);
    if (!facts.inputs[0].has_rank()) return;
    Dims y = facts.inputs[0].extents();
    require_modest_extents("data", y);
    for (size_t axis = 2; axis < y.size(); ++axis) y[axis] = stops(axis - 2, y[axis]);
    facts.learn_output(Shape(y));
    for (const int64_t axis : {0, 1}) share_extent(facts, axis);
  }

  // ONNX's ceil_mode drops a last window that starts in the padding, and MXNet keeps it. So the end
  // is padded as far as that window reaches.
  void lower(Lowering& node) const {
    Term x = node[0];
    const Dims dims = x.dims();
    const Dims plane(dims.begin() + 2, dims.end());
    const Dims window = kernel.empty() ? plane : kernel;
    const Dims steps = kernel.empty() ? Dims(plane.size(), 1) : stride;
    Dims before = kernel.empty() ? Dims(plane.size()) : pad;
    // What the last window reaches past the padding is never counted.
    if (type == "avg" && counts_padding && std::ranges::max(before) > 0) {
      const Dims side = followed_by({0, 0}, std::exchange(before, Dims(plane.size())));
      x = x.then("Pad", {node.terms.list(followed_by(side, side))});
    }
    Dims after(plane.size());
    for (size_t i = 0; i < after.size(); ++i) {
      const int64_t reach = (node.output_dims()[2 + i] - 1) * steps[i] + window[i];
      after[i] = std::max<int64_t>(reach - before[i] - x.dims()[2 + i], 0);
    }
    Attributes attributes{
        {"kernel_shape", window}, {"strides", steps}, {"pads", followed_by(before, after)}};
    if (type == "sum") attributes.set("count_include_pad", 1);
    node.saved = node.terms.call(type == "max" ? "MaxPool" : "AveragePool", {x}, attributes);
    const Term y = node.saved[0];
    node.set_output(type == "sum" ? y * static_cast<double>(element_count(window)) : y);
  }
};

// The first maximum gets it all. A window that holds only padding has none.
void gradient_of_max_pooling(Lowering& node) {
  const Term x = node[0];
  const Term head = pick(is_equal(node.output(), -HUGE_VAL), 0, node.head());
  if (x.size() > 0)
    node.inputs[0].gradient = sum_by_position(head, node.saved[1], x.size()).reshaped(x.dims());
}

Layer pooling_layer(Parameters& p) {
  p.ignore({"cudnn_off", "p_value", "kernel", "stride", "pad"});
  require_channels_first(p);
  PoolingSettings settings{p.word_or_first("pool_type", {"max", "avg", "sum"}),
                           p.word_or_first("pooling_convention", {"valid", "full", "same"}),
                           p.flag("count_include_pad", true)};
  if (!p.flag("global_pool", false)) {
    settings.kernel = kernel_tuple(p);
    settings.stride = window_tuple(p, "stride", settings.kernel.size(), 1);
    // MXNet runs 'same' only with a pad of three zeros.
    const bool is_same = settings.convention == "same";
    settings.pad = is_same && p.tuple("pad") == Dims(3)
                       ? Dims{0}
                       : window_tuple(p, "pad", settings.kernel.size(), 0);
    if (is_same && (settings.pad != Dims{0} || settings.kernel.size() != 1))
      fail("the convention 'same' is for one axis with no pad");
  }
  Layer layer{.shapes = [=](ShapeFacts& facts) { settings.infer_shapes(facts); },
              .forward = [=](Lowering& node) { settings.lower(node); }};
  if (settings.type == "max") layer.backward = gradient_of_max_pooling;
  return layer;
}

}  // namespace

std::vector<LayerKind> window_layers() {
  return {{"Convolution", convolution_layer}, {"Pooling", pooling_layer}};
}

}  // namespace tensorvet
