#include "state/steps.hpp"

#include "ops/core/registry.hpp"
#include "state/arrays/steps.hpp"
#include "state/datasets/steps.hpp"
#include "state/objects/objects.hpp"
#include "state/optimizers/rule_operator.hpp"
#include "state/optimizers/steps.hpp"

namespace tensorvet {

void register_state() {
  for (const auto steps :
       {array_steps(), updater_steps(), device_steps(), cursor_steps(), object_steps()})
    register_state_steps(steps);
  register_operator_of_specs(rule_operator());
}

}  // namespace tensorvet
