#pragma once

#include "properties/state/mxnet/experiment.hpp"

namespace tensorvet {

// Ends the property unless `whole` is what the nodes of `run` give when each is bound by itself, in
// the context that it has in the graph. `run` has at most one backward pass, and no request to add.
void require_same_step_by_step(const FreshRun& run, const FreshRun::Results& whole,
                               Backend& backend, const Case& origin, std::string_view but);

}  // namespace tensorvet
