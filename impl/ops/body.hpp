#pragma once

#include "ops/core/operator.hpp"

namespace tensorvet {

// Gives an operator its `infer` and `evaluate` from a spec in other operators, as ONNX does with a
// function. The spec's inputs are the operands, and it reads the attributes by name:
//
//   with_body({.name = "Softsign", ...}, "x: [...]; return Div(x, Add(1, Abs(x)))")
//
// The bound admits a runtime that rounds each step, and one that fuses them.
Operator with_body(Operator op, std::string_view spec);

}  // namespace tensorvet
