#pragma once

#include "runner/outcome.hpp"

namespace tensorvet {

// What a reproducer is to show.
struct Claim {
  // Element by element. The bound is infinite where any value will do.
  struct Output {
    std::string name;
    DType dtype = DType::float32;
    Tensor expected;  // In float64, where the middle of a bound may lie between two values.
    Tensor bound;
    std::vector<Tensor> others;  // An element may also be that of any of these.
    Dims origin;                 // Where those begin, if they are a block of the output.

    static constexpr size_t kRequiredFields = 5;
    TV_FIELDS(name, dtype, expected, bound, others, origin)
  };

  Failure failure;
  std::vector<Output> outputs;  // Empty if the property compares more than this one case.

  static constexpr size_t kRequiredFields = 2;
  TV_FIELDS(failure, outputs)
};

// By name.
struct Files : std::map<std::string, std::string> {
  using map::map;
  static constexpr bool kIsBinary = true;
};

}  // namespace tensorvet
