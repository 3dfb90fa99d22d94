#pragma once

#include <span>
#include <string_view>

#include "ops/core/operator.hpp"

namespace tensorvet {

std::span<const Operator> all_operators();

// Null if there is none of that name.
const Operator* find_operator(std::string_view name);

// Throws if there is none of that name.
const Operator& operator_named(std::string_view name);

}  // namespace tensorvet
