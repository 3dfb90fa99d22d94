#pragma once

#include "case/state_step.hpp"
#include "state/optimizers/updater.hpp"

// What the updater's steps are given, for the properties that judge them.

namespace tensorvet {

struct UpdateArguments {
  Key key;
  Tensor weight;  // A copy, in the same layout unless that overlaps itself.
  Gradient gradient;
};

UpdateArguments arguments_of_update(const StepCall& call);
KeyStates arguments_of_set_state(const StepCall& call);

std::span<const StateStep> updater_steps();
// They move tensors and updaters to a device and back.
std::span<const StateStep> device_steps();

}  // namespace tensorvet
