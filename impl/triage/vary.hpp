#pragma once

#include "triage/finding.hpp"
#include "triage/oracle.hpp"

namespace tensorvet {

// Changes one answer of a shrunk case at a time, to learn which of its plain conditions the failure
// needs and in which dtypes it shows. The failure must always repeat.
void vary(const Source& source, const Recording& shrunk, const std::function<bool()>& should_stop,
          Finding& finding);

}  // namespace tensorvet
