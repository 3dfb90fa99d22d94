#pragma once

#include <optional>
#include <string>

#include "bounds/reference_tensor.hpp"
#include "case/expect.hpp"
#include "judge/verdict.hpp"

namespace tensorvet {

// The arithmetic that the backend declares for each step, after `loosen`.
using Loosen = std::function<void(Arithmetic&)>;
ArithmeticOf declared_by(const Backend& backend, Loosen loosen = {});

using Expected = std::vector<ReferenceTensor>;

// Evaluates a case under a looser declaration, or under another reading.
using ExpectWith = std::function<Expected(const Loosen&)>;

// For each output, where its block begins. Empty if the outputs are whole.
using Origins = std::vector<Dims>;

// Holds a backend's values to the expected ones. docs/judge.md has the rules.
Verdict compare_outputs(const Case& the_case, const Expected& expected,
                        const std::vector<Value>& values, const ExpectWith& expect_with,
                        const Origins& origins = {});

// The same, where the backend may choose any of equal elements. The reference follows its choice.
Verdict compare_with_free_ties(const Case& the_case, const std::vector<Value>& values,
                               const ExpectWith& expect_with, const Origins& origins);

// A failure unless `actual` is a tensor of this dtype and shape.
std::optional<Failure> compare_type(const std::string& name, DType dtype, const Dims& dims,
                                    const Value& actual);

}  // namespace tensorvet
