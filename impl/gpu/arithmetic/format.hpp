#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "gpu/arithmetic/mode.hpp"

// Floating-point numbers as bits. What is inline here has no branches, so that it vectorizes.
namespace tensorvet::gpu::arithmetic {

struct Format {
  int exponent_bits = 0;
  int fraction_bits = 0;
  bool has_infinity = true;

  bool operator==(const Format&) const = default;

  constexpr int bits() const { return 1 + exponent_bits + fraction_bits; }
  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr uint64_t sign() const { return uint64_t{1} << (bits() - 1); }
  constexpr uint64_t least_normal() const { return uint64_t{1} << fraction_bits; }
  constexpr uint64_t one() const { return bias() * least_normal(); }
  constexpr uint64_t infinity() const { return sign() - least_normal(); }
  constexpr uint64_t greatest() const { return (has_infinity ? infinity() : nan()) - 1; }
  constexpr uint64_t quiet_bit() const { return least_normal() / 2; }
  constexpr uint64_t nan() const { return sign() - 1; }  // The manual's canonical NaN.

  template <class Word>
  constexpr Word magnitude(Word x) const {
    return x & static_cast<Word>(sign() - 1);
  }
  template <class Word>
  constexpr Word sign_of(Word x) const {
    return x & static_cast<Word>(sign());
  }
  template <class Word>
  constexpr bool is_nan(Word x) const {
    return rank(magnitude(x)) > rank(static_cast<Word>(has_infinity ? infinity() : greatest()));
  }
  // Orders the numbers, with -0 just below +0.
  template <class Word>
  constexpr std::make_signed_t<Word> rank(Word x) const {
    return sign_of(x) != 0 ? ~magnitude(x) : magnitude(x);
  }
  template <class Word>
  constexpr Word flushed(bool ftz, Word x) const {
    return rank(magnitude(x)) < rank(static_cast<Word>(ftz ? least_normal() : 0)) ? sign_of(x) : x;
  }
  // A GPU also flushes what reaches the least normal number only through a subnormal's coarser
  // rounding. `twice` is the doubled result, which has no such rounding.
  constexpr uint32_t flushed_result(uint32_t x, uint32_t twice) const {
    const auto least = static_cast<uint32_t>(least_normal());
    return magnitude(x) <= least && magnitude(twice) < 2 * least ? sign_of(x) : flushed(true, x);
  }
  // Applies .relu and .sat to a result.
  template <class Word>
  constexpr Word clamped(Mode mode, Word x) const {
    const auto forbidden = static_cast<Word>(mode.sat || mode.relu ? sign() : 0);
    const auto ceiling = static_cast<Word>(mode.sat ? one() : ~uint64_t{0});
    const Word number = (x & forbidden) != 0 ? 0 : x < ceiling ? x : ceiling;
    return is_nan(x) ? (mode.sat ? 0 : x) : number;
  }
};

inline constexpr Format kE4m3{4, 3, false};
inline constexpr Format kE5m2{5, 2};
inline constexpr Format kF16{5, 10};
inline constexpr Format kBf16{8, 7};
inline constexpr Format kTf32{8, 10};
inline constexpr Format kF32{8, 23};
inline constexpr Format kF64{11, 52};

inline uint32_t bits_of(float x) { return std::bit_cast<uint32_t>(x); }
inline uint64_t bits_of(double x) { return std::bit_cast<uint64_t>(x); }
inline float real_of(uint32_t x) { return std::bit_cast<float>(x); }
inline double real_of(uint64_t x) { return std::bit_cast<double>(x); }

inline float flushed(bool ftz, float x) { return real_of(kF32.flushed(ftz, bits_of(x))); }

// The exact value, as a float or a double. A NaN stays some NaN.
template <Format From, class Word>
[[gnu::always_inline]] inline auto widen(Word x) {
  if constexpr (From == kF16) {
    const uint32_t moved = kF16.magnitude(x) << 13;
    const float normal = real_of(moved + (moved >= 0x1fU << 23 ? 224U << 23 : 112U << 23));
    const float subnormal = real_of(moved + (113U << 23)) - 0x1p-14F;
    return real_of(bits_of(moved < 1U << 23 ? subnormal : normal) | kF16.sign_of(x) << 16);
  } else {
    return real_of(From == kBf16 ? x << 16 : x);
  }
}

// Rounds a float or a double to nearest, and gives the canonical NaN for any NaN.
template <Format To, class Real>
[[gnu::always_inline]] inline uint32_t narrow(Real x) {
  using Word = decltype(bits_of(x));
  constexpr Format kFrom = sizeof(Real) == 4 ? kF32 : kF64;
  constexpr int kDropped = kFrom.fraction_bits - To.fraction_bits;
  constexpr auto kRebias = static_cast<Word>((kFrom.bias() - To.bias()) * kFrom.least_normal());
  Word result = bits_of(x);
  if constexpr (kDropped != 0) {
    const Word magnitude = kFrom.magnitude(result);
    const Word nearly_half = (Word{1} << (kDropped - 1)) - 1 + (magnitude >> kDropped & 1);
    const Word normal =
        std::min<Word>((magnitude - kRebias + nearly_half) >> kDropped, To.infinity());
    // The last place of this power of two is the least subnormal, so adding it does the rounding.
    constexpr auto kShifter = static_cast<Word>(kRebias + (kDropped + 1) * kFrom.least_normal());
    const Word subnormal = bits_of(real_of(magnitude) + real_of(kShifter)) - kShifter;
    const bool is_subnormal = kRebias != 0 && magnitude < kRebias + Word{kFrom.least_normal()};
    result =
        kFrom.sign_of(result) >> (kFrom.bits() - To.bits()) | (is_subnormal ? subnormal : normal);
  }
  return std::isnan(x) ? static_cast<uint32_t>(To.nan()) : static_cast<uint32_t>(result);
}

// The same for any format and rounding, one number at a time.
double decode(Format format, uint64_t bits);
uint64_t encode(Format format, double value, Rounding rounding);
uint64_t encode_integer(Format format, bool negative, uint64_t magnitude, Rounding rounding);

// A register that holds `Count` numbers of one format.
template <Format Of, int Count = 1>
struct Reals {
  static constexpr Format kFormat = Of;
  using Word = std::conditional_t<(Of.bits() * Count > 32), uint64_t, uint32_t>;
  using Element = std::conditional_t<(Of.bits() > 32), uint64_t, uint32_t>;

  static Element element(Word word, int index) {
    return word >> (index * Of.bits()) & static_cast<Word>(Of.sign() * 2 - 1);
  }

  template <class Function, class... Words>
  [[gnu::always_inline]] static Word map(Function function, Words... words) {
    const Word low = function(element(words, 0)...);
    if constexpr (Count == 2) return low | Word{function(element(words, 1)...)} << Of.bits();
    return low;
  }
};

}  // namespace tensorvet::gpu::arithmetic
