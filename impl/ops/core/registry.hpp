#pragma once

#include <span>
#include <string_view>

#include "ops/core/operator.hpp"

namespace tensorvet {

std::span<const Operator> all_operators();

// For one that only specs use, and that no backend is asked for. Before any thread reads a case.
void register_operator_of_specs(const Operator& op);

// Null if there is none of that name.
const Operator* find_operator(std::string_view name);

// Null unless the step is an operator. A fused kernel may have the name of one.
inline const Operator* operator_of(const Step& step) {
  return step.body ? nullptr : find_operator(step.op);
}

// Throws if there is none of that name.
const Operator& operator_named(std::string_view name);

}  // namespace tensorvet
