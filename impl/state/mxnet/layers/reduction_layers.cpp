#include <algorithm>

#include "state/mxnet/layers/families.hpp"

namespace tensorvet {
namespace {

struct ReducedAxes {
  Dims listed;
  bool exclude;
  bool keepdims;

  // With none listed it is every axis, even under `exclude`.
  Dims of_rank(int64_t rank) const {
    Dims all = counting(rank);
    if (listed.empty()) return all;
    const Dims named = normalize_axes(listed, rank);
    std::erase_if(all,
                  [&](int64_t axis) { return (std::ranges::count(named, axis) > 0) == exclude; });
    return all;
  }

  // A full reduction has shape (1,), in either mode.
  void operator()(ShapeFacts& facts) const {
    const Shape& x = facts.inputs[0];
    if (!x.has_rank()) return;
    const Dims reduced = of_rank(x.rank());
    Dims y;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const bool is_reduced = std::ranges::count(reduced, axis) > 0;
      if (!is_reduced || keepdims) y.push_back(is_reduced ? 1 : x[axis]);
    }
    facts.learn_output(Shape(y.empty() ? Dims{1} : y));
  }
};

Layer reducing(Parameters& p, std::string_view op) {
  const ReducedAxes axes{p.tuple("axis"), p.flag("exclude", false), p.flag("keepdims", false)};
  return {.shapes = axes, .forward = [=](Lowering& node) {
            const Dims reduced = axes.of_rank(node[0].rank());
            node.saved = {reduced.empty() ? node[0] : node[0].then(op, {node.terms.list(reduced)})};
            node.set_output(node.saved[0]);
          }};
}

// Each element that ties gets the whole gradient.
Layer extremum_layer(Parameters& p, std::string_view op) {
  Layer layer = reducing(p, op);
  layer.forward = [reduce = layer.forward](Lowering& node) {
    if (node[0].size() == 0) fail("data is empty, and so has no extremum");
    reduce(node);
  };
  layer.backward = [](Lowering& node) {
    const Term extremum = node.saved[0];
    node.inputs[0].gradient =
        pick(is_equal(node[0], extremum), node.head().reshaped(extremum.dims()), 0);
  };
  return layer;
}

// The position has the data's dtype.
Layer position_layer(Parameters& p, std::string_view op) {
  const std::optional<int64_t> axis = p.optional_integer("axis");
  return {.shapes = ReducedAxes{axis ? Dims{*axis} : Dims{}, false, p.flag("keepdims", false)},
          .forward =
              [=](Lowering& node) {
                const Term x = axis ? node[0] : node[0].reshaped({node[0].size()});
                node.set_output(x.then(op, {}, {{"axis", axis.value_or(0)}}).as(x.dtype()));
              },
          .backward = give_no_gradient,
          .takes_head = false};
}

Layer softmax_along(int64_t axis, std::string_view op, double temperature) {
  return {.shapes =
              [=](ShapeFacts& facts) {
                facts.keep();
                share_extent(facts, axis);
              },
          .forward =
              [=](Lowering& node) {
                const Term x = temperature == 1 ? node[0] : node[0] / temperature;
                node.set_output(x.then(op, {}, {{"axis", axis}}));
              }};
}

Layer softmax_layer(Parameters& p, std::string_view op) {
  if (p.has("dtype") || p.flag("use_length", false)) fail("dtype and use_length are not supported");
  return softmax_along(p.integer("axis", -1), op, p.real("temperature", 1));
}

// An instance is a line along the last axis, whatever the rank.
Layer softmax_activation_layer(Parameters& p) {
  return softmax_along(p.word_or_first("mode", {"instance", "channel"}) == "channel" ? 1 : -1,
                       "Softmax", 1);
}

Layer l2_normalization_layer(Parameters& p) {
  const std::string_view mode = p.word_or_first("mode", {"instance", "channel", "spatial"});
  return {.outputs = {"output", "norm"},
          .hidden = 1,
          .shapes =
              [=](ShapeFacts& facts) {
                facts.keep();
                const Shape& x = facts.inputs[0];
                require_min_rank("data", x, mode == "instance" ? 1 : 2);
                if (!x.has_rank()) return;
                Dims norm = mode == "channel" ? with_extent(x, 1, 1).extents() : x.extents();
                if (mode != "channel") norm.resize(mode == "instance" ? 1 : 2);
                facts.learn_output(Shape(norm), 1);
              },
          .forward =
              [=, epsilon = p.real("eps", 1e-10)](Lowering& node) {
                const Dims around = around_axis(node[0].dims(), mode == "instance" ? 0 : 1);
                const Term x =
                    node[0].reshaped(mode == "instance" ? Dims{around[1], around[2], 1} : around);
                const Term norm = ((x * x).sum({mode == "spatial" ? 2 : 1}) + epsilon).then("Sqrt");
                node.set_output(x / norm);
                node.set_output(norm, 1);
              }};
}

LayerKind stated_in(std::string_view names, Layer (*make)(Parameters&, std::string_view),
                    std::string_view op) {
  return {names, [=](Parameters& p) { return make(p, op); }};
}

}  // namespace

std::vector<LayerKind> reduction_layers() {
  return {stated_in("sum sum_axis", reducing, "ReduceSum"),
          stated_in("mean", reducing, "ReduceMean"),
          stated_in("prod", reducing, "ReduceProd"),
          stated_in("max max_axis", extremum_layer, "ReduceMax"),
          stated_in("min min_axis", extremum_layer, "ReduceMin"),
          stated_in("argmax", position_layer, "ArgMax"),
          stated_in("argmin", position_layer, "ArgMin"),
          stated_in("softmax", softmax_layer, "Softmax"),
          stated_in("log_softmax", softmax_layer, "LogSoftmax"),
          {"SoftmaxActivation", softmax_activation_layer},
          {"L2Normalization", l2_normalization_layer}};
}

}  // namespace tensorvet
