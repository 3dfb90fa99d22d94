#pragma once

#include "ops/core/axes.hpp"
#include "state/mxnet/symbols/layer.hpp"
#include "state/mxnet/symbols/lowering.hpp"

namespace tensorvet {

struct LayerKind {
  std::string_view names;  // The canonical one and then its aliases, with spaces between.
  std::function<Layer(Parameters&)> make;
};

// Each is defined in the file of its name.
std::vector<LayerKind> source_layers();
std::vector<LayerKind> elementwise_layers();
std::vector<LayerKind> movement_layers();
std::vector<LayerKind> reshape_layers();
std::vector<LayerKind> reduction_layers();
std::vector<LayerKind> network_layers();
std::vector<LayerKind> window_layers();
std::vector<LayerKind> loss_layers();
std::vector<LayerKind> custom_layers();

// The output has the input's elements, in their order.
inline void lower_as_view(Lowering& node) { node.set_output(node[0]); }

// Of a layer that no gradient passes through.
inline void give_no_gradient(Lowering& /*node*/) {}

// [outer, extent, inner]
inline Dims around_axis(const Dims& dims, int64_t axis) {
  const std::span<const int64_t> all = dims;
  axis = normalize_axis(axis, std::ssize(dims));
  return {element_count(all.first(axis)), dims[axis], element_count(all.subspan(axis + 1))};
}

}  // namespace tensorvet
