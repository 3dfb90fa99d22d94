#pragma once

#include "search/property.hpp"

namespace tensorvet {

// Follows a case's executors with arrays of its own, and has every pass repeated by a fresh,
// unplanned bind. After each step, all arrays of all executors must be the model's.
Verdict check_against_fresh_binds(const Case& the_case, Backend& backend);

}  // namespace tensorvet
