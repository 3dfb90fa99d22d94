#include "gpu/arithmetic/format.hpp"

#include <limits>

namespace tensorvet::gpu::arithmetic {
namespace {

// `rest` is the dropped fraction of the last place, in units of 2^-64.
bool rounds_away(Rounding rounding, bool negative, bool odd, uint64_t rest) {
  constexpr uint64_t kHalf = uint64_t{1} << 63;
  switch (rounding) {
    case Rounding::nearest: return rest > kHalf || (rest == kHalf && odd);
    case Rounding::nearest_away: return rest >= kHalf;
    case Rounding::down: return rest != 0 && negative;
    case Rounding::up: return rest != 0 && !negative;
    case Rounding::zero: break;
  }
  return false;
}

// Rounds significand * 2^exponent.
uint64_t rounded(Format format, bool negative, uint64_t significand, int exponent,
                 Rounding rounding) {
  const uint64_t sign = negative ? format.sign() : 0;
  if (significand == 0) return sign;
  const int least_exponent = 1 - format.bias();
  const int leading = std::max(exponent + 63 - std::countl_zero(significand), least_exponent);
  const int dropped = std::min(leading - format.fraction_bits - exponent, 65);
  const __uint128_t whole = __uint128_t{significand} << 64;
  const __uint128_t scaled = dropped > 0 ? whole >> dropped : whole << -dropped;
  const auto kept = static_cast<uint64_t>(scaled >> 64);
  const uint64_t rest = static_cast<uint64_t>(scaled) | (dropped > 64 ? 1 : 0);

  // The leading bit of `kept`, and a carry out of it, add to the exponent's field.
  const uint64_t magnitude = (leading - least_exponent) * format.least_normal() + kept +
                             (rounds_away(rounding, negative, kept % 2 != 0, rest) ? 1 : 0);
  if (magnitude <= format.greatest()) return sign | magnitude;
  return sign | (format.greatest() + (rounds_away(rounding, negative, true, ~uint64_t{0}) ? 1 : 0));
}

struct Unpacked {
  uint64_t significand;
  int exponent;
};

Unpacked unpack(Format format, uint64_t bits) {
  const int field = static_cast<int>(format.magnitude(bits) >> format.fraction_bits);
  return {(bits & (format.least_normal() - 1)) | (field == 0 ? 0 : format.least_normal()),
          std::max(field, 1) - format.bias() - format.fraction_bits};
}

}  // namespace

double decode(Format format, uint64_t bits) {
  if (format == kF64) return real_of(bits);
  if (format.is_nan(bits)) return std::numeric_limits<double>::quiet_NaN();
  const auto [significand, exponent] = unpack(format, bits);
  const double scale = real_of((exponent + kF64.bias()) * kF64.least_normal());
  const double magnitude = format.magnitude(bits) > format.greatest()
                               ? std::numeric_limits<double>::infinity()
                               : static_cast<double>(significand) * scale;
  return format.sign_of(bits) != 0 ? -magnitude : magnitude;
}

uint64_t encode(Format format, double value, Rounding rounding) {
  if (std::isnan(value)) return format.nan();
  if (std::isinf(value)) return (value < 0 ? format.sign() : 0) | (format.greatest() + 1);
  const auto [significand, exponent] = unpack(kF64, bits_of(value));
  return rounded(format, std::signbit(value), significand, exponent, rounding);
}

uint64_t encode_integer(Format format, bool negative, uint64_t magnitude, Rounding rounding) {
  return rounded(format, negative, magnitude, 0, rounding);
}

}  // namespace tensorvet::gpu::arithmetic
