#pragma once

#include "case/state_step.hpp"
#include "state/datasets/tree_cursor.hpp"

// What the cursor's steps are given, for the property that judges them.

namespace tensorvet {

BatchOptions batch_options_of(const StepCall& call);
ShuffleOptions shuffle_options_of(const StepCall& call);

std::span<const StateStep> cursor_steps();

}  // namespace tensorvet
