#pragma once

#include <cmath>
#include <type_traits>

#include "bounds/numbers.hpp"

namespace tensorvet {

// Whether correct evaluations of two numbers could compare in different ways.
inline bool may_compare_otherwise(const Bounded& a, const Bounded& b) {
  return a.radius + b.radius > 0 && std::abs(a.value - b.value) <= a.radius + b.radius;
}

template <class T>
bool may_compare_otherwise(const Whole<T>& /*a*/, const Whole<T>& /*b*/) {
  return false;
}

// The order of the two steps decides which bound a NaN becomes, where it is passed over.
template <class Math, class Number = typename Math::Number>
Number clipped(const Math& math, const Number& x, const std::type_identity_t<Number>& low,
               const std::type_identity_t<Number>& high) {
  const bool lowers_first = std::isnan(x.value) && math.reading().pick({false, true});
  return lowers_first ? math.maximum(math.minimum(x, high), low)
                      : math.minimum(math.maximum(x, low), high);
}

}  // namespace tensorvet
