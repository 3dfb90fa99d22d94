#pragma once

#include <functional>

#include "triage/finding.hpp"

namespace tensorvet {

// Findings in several operators that have one cause. A report shows and counts them as one. Each
// keeps its id and its case, so that accepting some hides none of the others.
struct Group {
  std::vector<const Finding*> members;  // The most harmful first. Most groups have one.
  std::string cause;                    // Empty if there is one member, and no diagnosis.

  const Finding& lead() const { return *members.front(); }
  Strings ops() const;
};

// In the order that their leads have in `findings`. Findings are grouped only with those of the
// same `standing`.
std::vector<Group> groups_of(const std::vector<Finding>& findings,
                             const std::function<std::string_view(const Finding&)>& standing);

// What a file of known findings accepts every finding with this diagnosis by. Empty if it has none.
std::string cause_id(const Finding& finding);

}  // namespace tensorvet
