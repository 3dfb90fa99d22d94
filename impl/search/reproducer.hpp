#pragma once

#include "triage/finding.hpp"
#include "triage/oracle.hpp"

namespace tensorvet {

// Gives the finding the backend's program that shows it without tensorvet, or why there is none.
void add_reproducer(Finding& finding, const Oracle& oracle);

}  // namespace tensorvet
