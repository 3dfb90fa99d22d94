#pragma once

#include "ops/core/backward.hpp"

namespace tensorvet {

// One for each input; those that are not wanted are left empty. `output` is the call's first.
// ONNX does not define gradients, so nothing is claimed where a value is not finite.
std::vector<ReferenceTensor> evaluate_gradients(const Operator& op, const GradientProgram& program,
                                                std::span<const ReferenceTensor* const> inputs,
                                                std::span<const ReferenceTensor* const> heads,
                                                const ReferenceTensor& output,
                                                const Arithmetic& declared);

}  // namespace tensorvet
