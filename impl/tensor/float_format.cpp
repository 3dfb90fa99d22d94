#include "tensor/float_format.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tensorvet {
namespace {

// These two stand in for ldexp and ilogb, which would take a third of a run's time.
double power_of_two(int exponent) {
  return std::bit_cast<double>(exponent >= -1022 ? static_cast<uint64_t>(exponent + 1023) << 52
                                                 : uint64_t{1} << (exponent + 1074));
}

int exponent_in(const FloatFormat& format, double x) {
  const int biased = static_cast<int>(std::bit_cast<uint64_t>(x) >> 52 & 0x7ff);
  return std::max(biased - 1023, format.min_exponent());
}

}  // namespace

double FloatFormat::unit_roundoff() const { return power_of_two(-precision); }

double FloatFormat::largest() const {
  return (2 - power_of_two((has_infinity ? 1 : 2) - precision)) * power_of_two(max_exponent());
}

double FloatFormat::smallest_normal() const { return power_of_two(min_exponent()); }

double FloatFormat::smallest_subnormal() const { return ulp(0); }

double FloatFormat::ulp(double x) const {
  return power_of_two(exponent_in(*this, x) - precision + 1);
}

double FloatFormat::round(double x) const {
  if (*this == kFloat64 || !std::isfinite(x)) return x;
  const double spacing = ulp(x);
  const double rounded = std::rint(x / spacing) * spacing;
  return std::abs(rounded) > largest() ? std::copysign(HUGE_VAL, x) : rounded;
}

uint64_t FloatFormat::encode(double x) const {
  const int fraction_bits = precision - 1;
  const uint64_t sign = std::signbit(x) ? uint64_t{1} << (fraction_bits + exponent_bits) : 0;
  const uint64_t infinity = ((uint64_t{1} << exponent_bits) - 1) << fraction_bits;
  const double magnitude = std::abs(round(x));
  if (!has_infinity && !std::isfinite(magnitude))
    return sign | infinity | ((uint64_t{1} << fraction_bits) - 1);
  if (std::isnan(magnitude)) return sign | infinity | uint64_t{1} << (fraction_bits - 1);
  if (std::isinf(magnitude)) return sign | infinity;
  // A normal number's hidden bit carries into the exponent field, which is one short without it.
  const auto exponent = static_cast<uint64_t>(exponent_in(*this, magnitude) - min_exponent());
  return sign | ((exponent << fraction_bits) + static_cast<uint64_t>(magnitude / ulp(magnitude)));
}

double FloatFormat::decode(uint64_t bits) const {
  const int fraction_bits = precision - 1;
  const uint64_t hidden_bit = uint64_t{1} << fraction_bits;
  const uint64_t fraction = bits & (hidden_bit - 1);
  const int all_ones = (1 << exponent_bits) - 1;
  const int field = static_cast<int>(bits >> fraction_bits) & all_ones;
  double magnitude = fraction == 0 ? HUGE_VAL : double{NAN};
  if (field != all_ones || (!has_infinity && fraction != hidden_bit - 1)) {
    magnitude = static_cast<double>(field == 0 ? fraction : fraction | hidden_bit) *
                power_of_two(std::max(field, 1) - bias() - fraction_bits);
  }
  return (bits >> (fraction_bits + exponent_bits) & 1) != 0 ? -magnitude : magnitude;
}

double lowest_bit(double x) {
  const uint64_t with_hidden_bit = std::bit_cast<uint64_t>(x) | uint64_t{1} << 52;
  return power_of_two(exponent_in(kFloat64, x) - 52 + std::countr_zero(with_hidden_bit));
}

}  // namespace tensorvet
