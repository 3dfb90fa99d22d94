#pragma once

#include <cmath>
#include <cstdint>

#include "properties/tests/gpu/instructions/samples.hpp"

namespace tensorvet::gpu::arithmetic {

// IEEE 754's definition, so that a test does not rely on `decode`.
inline double value_of(Format format, uint64_t bits) {
  const int fraction_bits = format.fraction_bits;
  const uint64_t last_field = (uint64_t{1} << format.exponent_bits) - 1;
  const int field = static_cast<int>(bits >> fraction_bits & last_field);
  const double fraction = std::ldexp(bits % (uint64_t{1} << fraction_bits), -fraction_bits);
  const double sign = (bits >> (format.bits() - 1) & 1) != 0 ? -1 : 1;
  if (field == static_cast<int>(last_field))
    return std::copysign(fraction == 0 ? INFINITY : NAN, sign);
  return sign * std::ldexp(field == 0 ? 2 * fraction : 1 + fraction, field - format.bias());
}

inline double least_normal_of(Format format) { return std::ldexp(1.0, 1 - format.bias()); }

inline double flushed_value(bool ftz, Format format, double x) {
  return ftz && std::abs(x) < least_normal_of(format) ? std::copysign(0.0, x) : x;
}

inline bool is_same(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

// The most that the PTX manual lets an approximate instruction's result differ from `exact`, which
// is finite. `source` is the last source. Infinite where the manual promises nothing.
inline double documented_error(const Form& form, double source, double exact) {
  const std::string_view name = mnemonic_of(form);
  const Format format = types_named_by(form).back().format;
  const double magnitude = std::max(std::abs(exact), least_normal_of(format));
  const double ulp = std::ldexp(1.0, std::ilogb(magnitude) - format.fraction_bits);
  if (name == "sin" || name == "cos") {
    return std::abs(source) <= 2 * M_PI     ? std::exp2(-20.5)
           : std::abs(source) <= 100 * M_PI ? std::exp2(-14.7)
                                            : INFINITY;
  }
  if (name == "lg2") return 0x1p-22 * (source > 0.5 && source < 2 ? 1 : magnitude);
  if (name == "tanh")
    return format == kF32 ? 0x1p-11 * magnitude : format == kF16 ? std::exp2(-10.987) : 0x1p-8;
  // That of f32 is counted from the correctly rounded result.
  if (name == "ex2")
    return format == kF32 ? 2.5 * ulp : std::exp2(format == kF16 ? -9.9 : -7) * magnitude;
  // The manual gives no figure for f64. With .ftz, the source and the result have 20 bits.
  if (format == kF64) return has_word(form, "ftz") ? 0x1p-19 * magnitude : 2 * ulp;
  if (name == "div")
    return has_word(form, "approx") && std::abs(source) > 0x1p126 ? INFINITY : 2 * ulp;
  return name == "rcp" ? ulp : std::exp2(name == "sqrt" ? -23 : -22.9) * magnitude;
}

}  // namespace tensorvet::gpu::arithmetic
