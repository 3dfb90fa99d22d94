#pragma once

#include <functional>

#include "harness/finding.hpp"
#include "harness/plan.hpp"

namespace tensorvet {

// How many runs a failure that does not always repeat is given to show itself.
inline constexpr int kRunsForAFlakyCase = 12;

// Reruns a failing case to learn whether it always fails in that way.
bool always_repeats(const Property& property, const Case& the_case, Backend& backend,
                    const Failure& failure);

// Shrinks a failure of the case that `recording` makes, with a bounded effort, and explains it. It
// is not shrunk into a case that one of `others` accounts for. Once `should_stop` says so, or the
// user interrupts, what has been reached is returned.
Finding investigate(const Lane& lane, const Recording& recording, const Verdict& verdict,
                    Backend& backend, const BackendChoice& choice, std::span<const Cause> others,
                    const std::function<bool()>& should_stop);

}  // namespace tensorvet
