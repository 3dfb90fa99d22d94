#include "state/mxnet/symbols/layer.hpp"

#include "state/mxnet/layers/families.hpp"

namespace tensorvet {
namespace {

// By every name, aliases included.
const std::map<std::string_view, LayerKind>& layer_kinds() {
  static const auto kKinds = [] {
    std::map<std::string_view, LayerKind> kinds;
    for (const auto family :
         {source_layers, elementwise_layers, movement_layers, reshape_layers, reduction_layers,
          network_layers, window_layers, loss_layers, custom_layers}) {
      for (const LayerKind& kind : family()) {
        for (const std::string_view name : split(kind.names, " ")) kinds.emplace(name, kind);
      }
    }
    return kinds;
  }();
  return kKinds;
}

std::string_view canonical_name(const LayerKind& kind) { return split(kind.names, " ").front(); }

}  // namespace

Layer make_layer(std::string_view op, const TextAttributes& attributes, ShapeMode mode) {
  const auto found = layer_kinds().find(op);
  if (found == layer_kinds().end()) fail("unknown operator '{}'", op);
  Parameters parameters(attributes, mode);
  Layer layer = found->second.make(parameters);
  parameters.require_all_read();
  layer.op = canonical_name(found->second);
  layer.shape_attributes = parameters.shapes();
  return layer;
}

Strings numbered_names(std::string_view stem, int64_t count) {
  Strings names(count);
  for (int64_t i = 0; i < count; ++i) names[i] = formatted("{}{}", stem, i);
  return names;
}

}  // namespace tensorvet
