#pragma once

#include <optional>
#include <string>

#include "bounds/reference_tensor.hpp"
#include "case/expect.hpp"
#include "judge/verdict.hpp"

namespace tensorvet {

// Holds a backend's outputs for a case of operators to the reference. docs/judge.md has the rules.
Verdict judge_values(const Case& the_case, Backend& backend);

// The arithmetic that the backend declares for each step, after `loosen`.
using Loosen = std::function<void(Arithmetic&)>;
ArithmeticOf declared_by(const Backend& backend, Loosen loosen = {});

// The second half of judge_values. `expect_with` evaluates the case under a looser declaration,
// or under another reading.
using Expected = std::vector<ReferenceTensor>;
using ExpectWith = std::function<Expected(const Loosen&)>;
Verdict compare_outputs(const Case& the_case, const Expected& expected,
                        const std::vector<Value>& values, const ExpectWith& expect_with);

// The same, where the backend may choose any of equal elements. The reference follows its choice.
Verdict compare_with_free_ties(const Case& the_case, const std::vector<Value>& values,
                               const ExpectWith& expect_with);

// A failure unless `actual` is a tensor of this dtype and shape.
std::optional<Failure> compare_type(const std::string& name, DType dtype, const Dims& dims,
                                    const Value& actual);

}  // namespace tensorvet
