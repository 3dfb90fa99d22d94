#pragma once

#include <cstdint>

namespace tensorvet {

// A binary format like those of IEEE 754. Every value of every such format here is also a double.
struct FloatFormat {
  int precision;  // Significant bits, the hidden one included.
  int exponent_bits;
  bool has_infinity = true;  // Otherwise the top exponent holds numbers, and one NaN of each sign.

  bool operator==(const FloatFormat&) const = default;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  int max_exponent() const { return has_infinity ? bias() : bias() + 1; }
  int min_exponent() const { return 1 - bias(); }

  double unit_roundoff() const;
  double largest() const;
  double smallest_normal() const;
  double smallest_subnormal() const;

  // The spacing of the format's values at a finite x.
  double ulp(double x) const;

  // To nearest, ties to even; infinity on overflow.
  double round(double x) const;

  // Rounds. Every NaN becomes the quiet one without a payload, and keeps its sign. So does an
  // infinity, in a format that has none.
  uint64_t encode(double x) const;
  double decode(uint64_t bits) const;
};

inline constexpr FloatFormat kFloat8E4M3{4, 4, false};
inline constexpr FloatFormat kFloat8E5M2{3, 5};
inline constexpr FloatFormat kFloat16{11, 5};
inline constexpr FloatFormat kBFloat16{8, 8};
inline constexpr FloatFormat kTensorFloat32{11, 8};
inline constexpr FloatFormat kFloat32{24, 8};
inline constexpr FloatFormat kFloat64{53, 11};

// The largest power of two that divides a finite, nonzero x.
double lowest_bit(double x);

}  // namespace tensorvet
