#pragma once

#include "case/case.hpp"
#include "ops/core/effort.hpp"

namespace tensorvet {

// What it takes to compute a case of operators.
struct Cost {
  double elements = 0;  // Of its inputs, and of all that its steps make.
  double products = 0;
  double largest = 0;  // The elements of its largest input or observed result.

  double effort() const { return effort_of(elements, products); }

  // The like for a backend, whose products may be plain loops.
  double load() const { return elements + products / 16; }
};

// Only a sample of one is run and judged, whatever its size.
inline constexpr double kLoadOfAGiant = 1 << 25;
inline constexpr double kEffortOfAGiant = 1 << 22;

// Throws if the case is not valid. Steps of state cost nothing.
Cost cost_of(const Case& the_case);

class CaseTypes;

// Without any backward pass, for a case that has no fused call and whose types are in hand.
Cost forward_cost_of(const Case& plain, const CaseTypes& types);

int64_t input_elements(const Case& the_case);

}  // namespace tensorvet
