#pragma once

#include "search/plan.hpp"
#include "search/results.hpp"

// A run is clean only if it has evidence for all that it tried. docs/verdicts.md has the rules.

namespace tensorvet {

// The run's gaps, each with the reason of the entry that accepts it, if one does. `findings` are
// the distinct ones, marked as known or not.
std::vector<Gap> gaps_of(const Results& results, const std::vector<Finding>& findings);

// What was offered and has no evidence, but is no gap: a short run did not get to it.
Strings not_reached(const Results& results, const std::vector<Gap>& gaps);

// What a backend binds and no property can check, such as a misspelt operator.
std::vector<Gap> unchecked_bindings(Properties properties, const Capabilities& capabilities);

}  // namespace tensorvet
