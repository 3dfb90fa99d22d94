#pragma once

#include "models/model.hpp"

namespace tensorvet {

struct Forecast {
  // Of each node in a real run, up to one that refuses its inputs. It is 0 where it cannot be told.
  std::vector<double> work;
  std::string refusal;  // It names that node.
};

// Follows the types through a model, and the values of small tensors such as shapes and indices,
// with no backend.
Forecast dry_run(const Graph& model, const std::vector<Input>& feeds);

}  // namespace tensorvet
