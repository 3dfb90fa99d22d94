#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "gpu/arithmetic/format.hpp"
#include "gpu/arithmetic/mode.hpp"

namespace tensorvet::gpu::arithmetic {

// A type that an opcode names, as far as its values go.
struct NamedType {
  std::string_view name;
  int bits = 0;  // Of one element.
  bool is_signed = false;
  Format format = {};
  int count = 1;

  constexpr bool is_real() const { return format.exponent_bits != 0; }
  constexpr uint64_t mask() const { return ~uint64_t{0} >> (64 - bits); }
  constexpr uint64_t element(uint64_t word, int index) const {
    return word >> (index * bits) & mask();
  }

  // Of an integer type.
  constexpr __int128_t greatest() const { return is_signed ? mask() / 2 : mask(); }
  constexpr __int128_t least() const { return is_signed ? -greatest() - 1 : 0; }
  constexpr __int128_t saturated(__int128_t x) const { return std::clamp(x, least(), greatest()); }
  constexpr __int128_t value(uint64_t word) const {
    return is_signed ? __int128_t{static_cast<int64_t>(extended(word))} : extended(word);
  }
  template <class Word>
  constexpr Word extended(Word word) const {
    const auto sign = static_cast<Word>(is_signed ? uint64_t{1} << (bits - 1) : 0);
    return ((word & static_cast<Word>(mask())) ^ sign) - sign;
  }
};

// clang-format off
inline constexpr auto kTypes = std::to_array<NamedType>({
    {"pred", 1}, {"b16", 16}, {"b32", 32}, {"b64", 64},
    {"u2", 2}, {"u4", 4}, {"u8", 8}, {"u16", 16}, {"u32", 32}, {"u64", 64},
    {"s2", 2, true}, {"s4", 4, true}, {"s8", 8, true},
    {"s16", 16, true}, {"s32", 32, true}, {"s64", 64, true},
    {"u16x2", 16, false, {}, 2}, {"s16x2", 16, true, {}, 2},
    {"f16", 16, false, kF16}, {"bf16", 16, false, kBf16}, {"tf32", 32, false, kTf32},
    {"f32", 32, false, kF32}, {"f64", 64, false, kF64},
    {"e4m3x2", 8, false, kE4m3, 2}, {"e5m2x2", 8, false, kE5m2, 2},
    {"f16x2", 16, false, kF16, 2}, {"bf16x2", 16, false, kBf16, 2}, {"f32x2", 32, false, kF32, 2},
});
// clang-format on
static_assert(kTypes.size() <= 32, "Mode has five bits for a type");

inline const NamedType& first_type(Mode mode) { return kTypes[mode.first_type]; }
inline const NamedType& last_type(Mode mode) { return kTypes[mode.last_type]; }

}  // namespace tensorvet::gpu::arithmetic
