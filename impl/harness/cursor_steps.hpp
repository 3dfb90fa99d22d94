#pragma once

#include "data/tree_cursor.hpp"
#include "harness/state_steps.hpp"

// What the cursor's steps are given, for the law that judges them.

namespace tensorvet {

BatchOptions batch_options_of(const StepCall& call);
ShuffleOptions shuffle_options_of(const StepCall& call);

}  // namespace tensorvet
