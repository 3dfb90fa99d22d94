#pragma once

#include "search/property.hpp"

namespace tensorvet {

// One history of updates, followed by several runs: one that is never interrupted, one that is
// saved or copied and goes on, and one that resumes from that. A parameter may be empty, or get no
// gradient at all.
Case draw_training(Choices& choices, const Domain& domain);

// The same, where each update is the host's or the device's, and a run may also be interrupted by
// moving all that it has to the device and back.
Case draw_training_across_devices(Choices& choices, const Domain& domain);

}  // namespace tensorvet
