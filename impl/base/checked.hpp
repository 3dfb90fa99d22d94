#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.hpp"

namespace tensorvet {

// `what` names the quantity in the error, as in "the size in bytes".
inline int64_t checked_add(int64_t a, int64_t b, std::string_view what) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("{} overflows 64 bits: {} + {}", what, a, b);
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b, std::string_view what) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("{} overflows 64 bits: {} * {}", what, a, b);
  return product;
}

}  // namespace tensorvet
