#pragma once

#include "harness/property.hpp"

namespace tensorvet {

// One history of updates, followed by several runs: one that is never interrupted, one that is
// saved or copied and goes on, and one that resumes from that. A parameter may be empty, or get no
// gradient at all.
Case draw_training(Choices& choices, const Domain& domain);

}  // namespace tensorvet
