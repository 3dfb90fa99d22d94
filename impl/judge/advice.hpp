#pragma once

#include "judge/compare.hpp"
#include "judge/judge.hpp"

namespace tensorvet {

struct Advice {
  // As in "tf32=True". There is none unless the error is of the size that such arithmetic
  // produces, and the check would still tell right from wrong under it.
  std::optional<std::string> declaration;
  bool fits_a_narrow_accumulator = false;  // As in Failure, as is the next.
  std::string diagnosis;
};

// What would explain a wrong output.
Advice advice_on(const ExpectWith& expect_with, size_t output, const ReferenceTensor& expected,
                 const Tensor& actual, const Comparison& comparison);

}  // namespace tensorvet
