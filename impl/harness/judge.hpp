#pragma once

#include <optional>
#include <string>

#include "harness/verdict.hpp"
#include "tensor/reference_tensor.hpp"

namespace tensorvet {

// Holds a backend's outputs for a case of operators to the reference. docs/judge.md has the rules.
Verdict judge_values(const Case& the_case, Backend& backend);

// The same, for dtypes and shapes alone.
Verdict judge_types(const Case& the_case, Backend& backend);

// A failure unless `actual` is a tensor of this dtype and shape.
std::optional<Failure> compare_type(const std::string& name, DType dtype, const Dims& dims,
                                    const Value& actual);

}  // namespace tensorvet
