#pragma once

#include "triage/finding.hpp"
#include "triage/oracle.hpp"

// A backend that keeps something from one call to the next can fail a call only after others. Those
// then belong to the finding, or its replay would pass.

namespace tensorvet {

struct History {
  Oracle oracle;  // Of sequences.
  std::string_view property;
  // The cases of the same operator or kernel that came before, the oldest first.
  std::function<std::vector<Case>()> earlier_cases;
  std::function<bool()> should_stop;
};

// As few and as small calls as fail in that way in a new worker, if any do.
std::optional<Finding> with_its_history(const Finding& shrunk, const Finding& unshrunk,
                                        const History& history);

}  // namespace tensorvet
