#pragma once

#include <cmath>

#include "tensor/numbers.hpp"

namespace tensorvet {

// Whether correct evaluations of two numbers could compare in different ways.
inline bool may_compare_otherwise(const Bounded& a, const Bounded& b) {
  return a.radius + b.radius > 0 && std::abs(a.value - b.value) <= a.radius + b.radius;
}

template <class T>
bool may_compare_otherwise(const Whole<T>& /*a*/, const Whole<T>& /*b*/) {
  return false;
}

}  // namespace tensorvet
