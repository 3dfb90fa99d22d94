#include "properties/registry.hpp"

#include "state/mxnet/executor_steps.hpp"
#include "state/mxnet/symbol_steps.hpp"

namespace tensorvet {

Properties all_properties() {
  static const std::vector<Property> kProperties = [] {
    register_state_steps(symbol_steps());
    register_state_steps(executor_steps());
    std::vector<Property> all(plugin_properties().begin(), plugin_properties().end());
    all.insert(all.end(), {case_round_trip(), symbol_round_trip(), executor_modes(),
                           executor_sequences(), custom_op()});
    return all;
  }();
  return kProperties;
}

}  // namespace tensorvet
