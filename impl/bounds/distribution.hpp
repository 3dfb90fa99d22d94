#pragma once

#include <optional>
#include <string>

#include "bounds/reference_tensor.hpp"

namespace tensorvet {

// If the mean or the variance of a random result is too far off to be chance, says how. `expected`
// has lots, and the dtype and shape of `actual`. A right result fails once in 10^12 times.
std::optional<std::string> describe_bias(const std::string& name, const ReferenceTensor& expected,
                                         const Tensor& actual);

}  // namespace tensorvet
