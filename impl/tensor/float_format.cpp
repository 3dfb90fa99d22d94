#include "tensor/float_format.hpp"

namespace tensorvet {

double FloatFormat::round_by_parts(double x) const {
  const double spacing = ulp(x);
  const double rounded = std::rint(x / spacing) * spacing;
  return std::abs(rounded) > largest() ? std::copysign(HUGE_VAL, x) : rounded;
}

uint64_t FloatFormat::encode_by_parts(double x) const {
  const int fraction_bits = precision - 1;
  const uint64_t sign = std::signbit(x) ? uint64_t{1} << (fraction_bits + exponent_bits) : 0;
  const uint64_t infinity = ((uint64_t{1} << exponent_bits) - 1) << fraction_bits;
  const uint64_t all_ones = infinity | ((uint64_t{1} << fraction_bits) - 1);
  const double magnitude = std::abs(round(x));
  if (specials == Specials::only_powers)
    return std::isfinite(magnitude) ? exponent_of(magnitude) - min_exponent() : all_ones;
  if (specials == Specials::one_zero && magnitude == 0) return 0;
  if (!has_infinity() && !std::isfinite(magnitude))
    return specials == Specials::one_zero ? all_ones + 1 : sign | all_ones;
  if (std::isnan(magnitude)) return sign | infinity | uint64_t{1} << (fraction_bits - 1);
  if (std::isinf(magnitude)) return sign | infinity;
  // A normal number's hidden bit carries into the exponent field, which is one short without it.
  const auto exponent = static_cast<uint64_t>(exponent_of(magnitude) - min_exponent());
  return sign | ((exponent << fraction_bits) + static_cast<uint64_t>(magnitude / ulp(magnitude)));
}

double FloatFormat::decode_by_parts(uint64_t bits) const {
  const int fraction_bits = precision - 1;
  const uint64_t hidden_bit = uint64_t{1} << fraction_bits;
  const uint64_t fraction = bits & (hidden_bit - 1);
  const int all_ones = (1 << exponent_bits) - 1;
  const int field = static_cast<int>(bits >> fraction_bits) & all_ones;
  if (specials == Specials::only_powers)
    return field == all_ones ? double{NAN} : power_of_two(field - bias());
  if (specials == Specials::one_zero && bits == hidden_bit << exponent_bits) return NAN;
  const bool is_special =
      field == all_ones &&
      (has_infinity() || (specials == Specials::only_nan && fraction == hidden_bit - 1));
  double magnitude = fraction == 0 ? HUGE_VAL : double{NAN};
  if (!is_special) {
    const auto whole = static_cast<int64_t>(fraction + hidden_bit * std::min(field, 1));
    magnitude =
        static_cast<double>(whole) * power_of_two(std::max(field, 1) - bias() - fraction_bits);
  }
  // With no branch, since signs come at random.
  const uint64_t sign = bits >> (fraction_bits + exponent_bits) << 63;
  return std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) | sign);
}

}  // namespace tensorvet
