#include "properties/registry.hpp"

#include <array>

namespace tensorvet {

Properties all_properties() {
  // A defect that several of them find is shown by the earliest.
  static const std::array kProperties{operator_values(),    operator_layouts(),  inference(),
                                      operator_gradients(), operator_rejects(),  graph_modes(),
                                      shape_round_trip(),   tensor_round_trip(), optimizer_values(),
                                      optimizer_resume(),   cursor_resume(),     case_round_trip(),
                                      device_round_trip(),  symbol_round_trip(), executor_modes(),
                                      executor_sequences(), custom_op(),         fused_kernels()};
  return kProperties;
}

}  // namespace tensorvet
