#pragma once

#include "bounds/reference_tensor.hpp"
#include "judge/verdict.hpp"

namespace tensorvet {

// Holds the reference's gradient for one input of a case's only step to the slopes of its forward
// values, which are float64 whatever the dtype. The case's variant picks the elements.
std::optional<Failure> check_finite_differences(const Case& the_case, size_t input,
                                                const ReferenceTensor& gradient);

}  // namespace tensorvet
