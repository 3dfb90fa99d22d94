#pragma once

#include "harness/shrink.hpp"

namespace tensorvet {

// Takes steps out of a case for as long as `trial` says that it still fails, each with those that
// read its results. A generator of state adds steps that no answer removes, such as the other
// mode's save. `trial` may throw an Error for a case that its law does not take.
void prune_steps(Case the_case, const std::function<Trial(const Case&)>& trial);

}  // namespace tensorvet
