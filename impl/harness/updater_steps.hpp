#pragma once

#include "harness/state_steps.hpp"
#include "optim/updater.hpp"

// What the updater's steps are given, for the laws that judge them.

namespace tensorvet {

struct UpdateArguments {
  Key key;
  Tensor weight;  // A copy, in the same layout unless that overlaps itself.
  Gradient gradient;
};

UpdateArguments arguments_of_update(const StepCall& call);
KeyStates arguments_of_set_state(const StepCall& call);

}  // namespace tensorvet
