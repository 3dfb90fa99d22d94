#pragma once

#include <optional>

#include "runner/outcome.hpp"

namespace tensorvet {

// What a target's output says of its failure, if it says anything. The signature of a sanitizer's
// report is its kind and the innermost function that is no library's.
std::optional<Failure> failure_in_output(std::string_view output);

}  // namespace tensorvet
