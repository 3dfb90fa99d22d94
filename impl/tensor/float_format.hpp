#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace tensorvet {

// This and FloatFormat::exponent_of stand in for ldexp and ilogb, which would take a third of a
// run's time.
inline double power_of_two(int exponent) {
  return std::bit_cast<double>(exponent >= -1022 ? static_cast<uint64_t>(exponent + 1023) << 52
                                                 : uint64_t{1} << (exponent + 1074));
}

// A binary format like those of IEEE 754. Every value of every such format here is also a double.
struct FloatFormat {
  enum class Specials : uint8_t {
    ieee,
    only_nan,     // The top exponent holds numbers, and one NaN of each sign.
    one_zero,     // The pattern of -0 is the only NaN.
    none,         // Every pattern is a number.
    only_powers,  // Of two, with no sign and no zero. All ones is the NaN.
  };

  int precision;  // Significant bits, the hidden one included.
  int exponent_bits;
  Specials specials = Specials::ieee;

  bool operator==(const FloatFormat&) const = default;

  bool has_infinity() const { return specials == Specials::ieee; }
  bool has_nan() const { return specials != Specials::none; }

  int bias() const { return (1 << (exponent_bits - 1)) - (specials == Specials::one_zero ? 0 : 1); }
  int max_exponent() const {
    const bool top_is_special = has_infinity() || specials == Specials::only_powers;
    return (1 << exponent_bits) - (top_is_special ? 2 : 1) - bias();
  }
  int min_exponent() const { return (specials == Specials::only_powers ? 0 : 1) - bias(); }

  int exponent_of(double x) const {
    return std::max(static_cast<int>(std::bit_cast<uint64_t>(x) >> 52 & 0x7ff) - 1023,
                    min_exponent());
  }

  double unit_roundoff() const { return power_of_two(-precision); }
  double smallest_normal() const { return power_of_two(min_exponent()); }
  double smallest_subnormal() const { return ulp(0); }
  double largest() const {
    const double step = power_of_two((specials == Specials::only_nan ? 2 : 1) - precision);
    return (2 - step) * power_of_two(max_exponent());
  }

  // The spacing of the format's values at a finite x.
  double ulp(double x) const { return power_of_two(exponent_of(x) - precision + 1); }

  // To nearest, ties to even; infinity on overflow.
  double round(double x) const;

  // Rounds. Every NaN becomes the quiet one without a payload, and keeps its sign. So does an
  // infinity, in a format that has none. With no NaN either, both become the largest number.
  uint64_t encode(double x) const;
  double decode(uint64_t bits) const;

 private:
  // For what the machine has no conversion for.
  double round_by_parts(double x) const;
  uint64_t encode_by_parts(double x) const;
  double decode_by_parts(uint64_t bits) const;
};

inline constexpr FloatFormat kFloat16{11, 5};
inline constexpr FloatFormat kBFloat16{8, 8};
inline constexpr FloatFormat kTensorFloat32{11, 8};
inline constexpr FloatFormat kFloat32{24, 8};
inline constexpr FloatFormat kFloat64{53, 11};

inline double FloatFormat::round(double x) const {
  if (*this == kFloat64 || !std::isfinite(x)) return x;
  return *this == kFloat32 ? static_cast<float>(x) : round_by_parts(x);
}

inline uint64_t FloatFormat::encode(double x) const {
  if (*this == kFloat32 && !std::isnan(x)) return std::bit_cast<uint32_t>(static_cast<float>(x));
  return *this == kFloat64 && !std::isnan(x) ? std::bit_cast<uint64_t>(x) : encode_by_parts(x);
}

inline double FloatFormat::decode(uint64_t bits) const {
  const double x = *this == kFloat32   ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                   : *this == kFloat64 ? std::bit_cast<double>(bits)
                                       : NAN;
  return std::isnan(x) ? decode_by_parts(bits) : x;
}

// Of the largest power of two that divides a finite, nonzero x.
inline int lowest_bit_exponent(double x) {
  const uint64_t with_hidden_bit = std::bit_cast<uint64_t>(x) | uint64_t{1} << 52;
  return kFloat64.exponent_of(x) - 52 + std::countr_zero(with_hidden_bit);
}

inline double lowest_bit(double x) { return power_of_two(lowest_bit_exponent(x)); }

}  // namespace tensorvet
