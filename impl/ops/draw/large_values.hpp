#pragma once

#include "ops/draw/values.hpp"

namespace tensorvet {

// Each shows some fault at real sizes, where the bound of a sum is loose.
enum class LargeFill : uint8_t {
  counting,
  normal,    // What the test of typical error needs.
  dominant,  // One element of each line outweighs the rest, so losing it is an error of order one.
  whole,     // Sums are exact in any order.
  large_mean,  // Cancellation, and extreme scores.
  tiny,        // An epsilon counts.
  wide,        // Scores lie far apart.
  rising,  // A running maximum changes in every tile, by much in some rows and little in others.
  sparse,  // Mostly zeros, which add nothing to the bound of a long sum in 8 bits.
};

inline constexpr Prompt kLargeFillQuestion{"large fill", About::contents};

// Takes a few answers whatever the size, so a recording stays short. `first` is as in draw_values.
Tensor draw_large_tensor(Choices& choices, DType dtype, const Dims& dims, int64_t first,
                         Values range);

}  // namespace tensorvet
