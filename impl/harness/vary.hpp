#pragma once

#include <functional>

#include "harness/finding.hpp"
#include "harness/plan.hpp"

namespace tensorvet {

// Changes one answer of a shrunk case at a time, to learn which of its details the failure needs
// and in which dtypes it shows. The failure must always repeat.
void vary(const Lane& lane, const Recording& shrunk, Backend& backend,
          const std::function<bool()>& should_stop, Finding& finding);

}  // namespace tensorvet
