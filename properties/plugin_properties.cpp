#include <array>

#include "properties/registry.hpp"
#include "state/steps.hpp"

namespace tensorvet {

Properties plugin_properties() {
  static const std::array kProperties = [] {
    register_state();
    return std::array{operator_values(),    operator_layouts(),  inference(),
                      operator_gradients(), operator_rejects(),  graph_modes(),
                      shape_round_trip(),   tensor_round_trip(), optimizer_values(),
                      optimizer_resume(),   cursor_resume(),     device_round_trip(),
                      fused_kernels(),      call_sequences(),    invariances(),
                      trainer_resume(),     loader_resume()};
  }();
  return kProperties;
}

}  // namespace tensorvet
