#pragma once

#include "ops/core/operator.hpp"

namespace tensorvet {

// A graph in one dtype, with a value for each of its symbols. Its steps are plain operators, and
// its numbers have become constants.
struct Instance {
  Graph graph;
  std::map<std::string, TensorType> types;  // Of every value.
  double work = 0;  // About the count of elements and products that it computes.

  // "x: float32[2, 3]"
  std::string typed(const std::string& name) const;
};

// Throws, naming the step at fault, if the inputs or the values do not suit it.
Instance instantiate(const Graph& graph, DType dtype, std::span<const TensorType> inputs,
                     const Attributes& values);

// Throws unless the integer dtype has that value.
void require_fits(int64_t value, DType dtype);

}  // namespace tensorvet
