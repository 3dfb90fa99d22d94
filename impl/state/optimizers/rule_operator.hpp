#pragma once

#include "ops/core/operator.hpp"

namespace tensorvet {

// UpdateRule: one step of an optimizer, so that a kernel's spec can name it.
const Operator& rule_operator();

}  // namespace tensorvet
