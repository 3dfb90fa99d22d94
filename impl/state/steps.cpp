#include "state/steps.hpp"

#include "state/arrays/steps.hpp"
#include "state/datasets/steps.hpp"
#include "state/optimizers/steps.hpp"

namespace tensorvet {

void register_state() {
  for (const auto steps : {array_steps(), updater_steps(), device_steps(), cursor_steps()})
    register_state_steps(steps);
}

}  // namespace tensorvet
