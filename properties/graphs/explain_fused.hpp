#pragma once

#include "search/property.hpp"
#include "triage/finding.hpp"

namespace tensorvet {

// Probes a fused kernel around a shrunk failure: which extents it needs, and which inputs the wrong
// element follows or ignores.
void explain_fused(const Domain& domain, Backend& backend, Finding& finding);

}  // namespace tensorvet
