#pragma once

#include "models/model.hpp"

namespace tensorvet {

// Follows the types through a model, and the values of small tensors such as shapes and indices,
// with no backend. Returns each node's work in a real run, or 0 where that depends on a foreign
// node. Throws, naming the node, if the feeds are not valid.
std::vector<double> dry_run(const Graph& model, const std::vector<Input>& feeds);

}  // namespace tensorvet
