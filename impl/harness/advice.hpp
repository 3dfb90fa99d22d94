#pragma once

#include "harness/compare.hpp"
#include "harness/judge.hpp"

namespace tensorvet {

// The declaration that would explain a wrong output, as in "tf32=True". There is none unless the
// error is of the size that such arithmetic produces, and the check would still mean something
// under it.
std::optional<std::string> explaining_declaration(const ExpectWith& expect_with, size_t output,
                                                  const ReferenceTensor& expected,
                                                  const Tensor& actual,
                                                  const Comparison& comparison);

}  // namespace tensorvet
