#pragma once

#include "models/model.hpp"

namespace tensorvet {

// Follows the types through a model, and the values of small tensors such as shapes and indices,
// with no backend. Returns the work of a real run. Throws, naming the node, if the feeds are not
// valid. Nothing can be said of what depends on a foreign node.
double dry_run(const Graph& model, const std::vector<Input>& feeds);

}  // namespace tensorvet
