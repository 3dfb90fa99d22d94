// cvt.

#include <cmath>
#include <limits>

#include "gpu/arithmetic/table.hpp"
#include "gpu/arithmetic/types.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

template <class Real>
Real to_integral(Rounding rounding, Real x) {
  const Real directed = rounding == Rounding::down ? std::floor(x) : std::ceil(x);
  const Real symmetric = rounding == Rounding::zero ? std::trunc(x) : std::nearbyint(x);
  return rounding == Rounding::down || rounding == Rounding::up ? directed : symmetric;
}

// In cvt, .ftz applies only to f32, and on an H200 not on the way to f16.
double source_value(Mode mode, uint64_t bits) {
  const Format from = last_type(mode).format;
  const bool is_to_half = first_type(mode).is_real() && first_type(mode).format == kF16;
  return decode(from, from.flushed(mode.ftz && from == kF32 && !is_to_half, bits));
}

uint64_t real_to_integer(Mode mode, uint64_t bits) {
  const NamedType& to = first_type(mode);
  const double value = to_integral(mode.rounding, source_value(mode, bits));
  if (std::isnan(value)) {
    return to.bits == 64 || last_type(mode).bits == 64 ? to.extended(uint64_t{1} << (to.bits - 1))
                                                       : 0;
  }
  return to.saturated(static_cast<__int128_t>(std::clamp(value, -0x1p64, 0x1p64)));
}

uint64_t integer_to_real(Mode mode, uint64_t bits) {
  const __int128_t value = last_type(mode).value(bits);
  const Format to = first_type(mode).format;
  return to.clamped(mode, encode_integer(to, value < 0, value < 0 ? -value : value, mode.rounding));
}

// To and from f64, a NaN keeps its sign and the top of its payload.
uint64_t converted_nan(Mode mode, uint64_t bits) {
  const Format to = first_type(mode).format;
  const Format from = last_type(mode).format;
  if (mode.ftz && from == kF32) bits = kF32.nan();
  if (to != kF64 && from != kF64) return to.nan();
  const uint64_t payload = bits << (64 - from.fraction_bits) >> (64 - to.fraction_bits);
  return (from.sign_of(bits) != 0 ? to.sign() : 0) | to.infinity() | to.quiet_bit() | payload;
}

// `value` is that of `bits`, or the integer that it was rounded to.
uint64_t real_result(Mode mode, uint64_t bits, double value) {
  const Format to = first_type(mode).format;
  if (std::isnan(value)) return to.clamped(mode, converted_nan(mode, bits));
  uint64_t result = encode(to, value, mode.rounding);
  if (mode.satfinite) result = to.sign_of(result) | std::min(to.magnitude(result), to.greatest());
  if (mode.ftz && to == kF32)
    result = to.flushed_result(result, encode(to, 2 * value, mode.rounding));
  return to.clamped(mode, result);
}

uint64_t real_to_real(Mode mode, uint64_t bits) {
  return real_result(mode, bits, source_value(mode, bits));
}

uint64_t real_to_integral(Mode mode, uint64_t bits) {
  return real_result(mode, bits, to_integral(mode.rounding, source_value(mode, bits)));
}

First<uint32_t> real_pair(Mode mode, uint64_t high, uint64_t low) {
  return {static_cast<uint32_t>(real_to_real(mode, high) << first_type(mode).bits |
                                real_to_real(mode, low))};
}

template <class To, class From, uint64_t (*Convert)(Mode, uint64_t)>
Meaning converting() {
  return scalar(
      [](Mode m, Last<From> a) { return First<To>{static_cast<To>(Convert(m, a.bits))}; });
}

uint64_t saturated_integer(Mode mode, uint64_t bits) {
  return first_type(mode).saturated(last_type(mode).value(bits));
}

// Between all types that lie in these two kinds of word.
template <class To, class From>
void define_between(Table& table) {
  table.define("cvt.I.I", vectorized([](Mode m, Last<From> a) {
                 using Wider = std::common_type_t<To, From>;
                 return First<To>{
                     first_type(m).extended(static_cast<To>(last_type(m).extended(Wider{a.bits})))};
               }));
  // .sat is allowed only where it can matter.
  table.define({"cvt.sat.u8|u16|u32|u64.s8|s16|s32|s64", "cvt.sat.s8.u8", "cvt.sat.u8|s8.u16|s16",
                "cvt.sat.s16.u16", "cvt.sat.u8|s8|u16|s16.u32|s32", "cvt.sat.s32.u32",
                "cvt.sat.u8|s8|u16|s16|u32|s32.u64|s64", "cvt.sat.s64.u64"},
               converting<To, From, saturated_integer>());
  table.define({"cvt.irnd.ftz?.sat?.I.f32", "cvt.irnd.sat?.I.f16|f64", "cvt.irnd.I.bf16"},
               converting<To, From, real_to_integer>());
  table.define({"cvt.rnd.ftz?.sat?.f32.I", "cvt.rnd.sat?.f16|f64.I", "cvt.rnd.bf16.I"},
               converting<To, From, integer_to_real>());
  table.define({"cvt.irnd.sat?.f16.f16", "cvt.irnd.bf16.bf16", "cvt.irnd.ftz?.sat?.f32.f32",
                "cvt.irnd.sat?.f64.f64"},
               converting<To, From, real_to_integral>());
  table.define({"cvt.sat?.f16|f64.f16", "cvt.ftz?.sat?.f32.f16", "cvt.ftz?.sat?.f32|f64.f32",
                "cvt.sat?.f64.f64", "cvt.rnd.ftz?.sat?.f16.f32", "cvt.rnd.sat?.f16.f64",
                "cvt.rnd.ftz?.sat?.f32.f64", "cvt.rnd?.f16|f64.bf16", "cvt.bf16.bf16",
                "cvt.rnd?.ftz?.f32.bf16", "cvt.rnd?.bf16.f16", "cvt.rnd.ftz?.bf16.f32",
                "cvt.rnd.bf16.f64", "cvt.rn|rz.relu?.satfinite?.f16|bf16.f32"},
               converting<To, From, real_to_real>());
}

template <class Integer>
Integer f32_to_integer(Mode mode, float a) {
  using Limits = std::numeric_limits<Integer>;
  constexpr float kBeyond = uint64_t{1} << Limits::digits;
  const float x = to_integral(mode.rounding, flushed(mode.ftz, a));
  const auto within = static_cast<Integer>(x < kBeyond ? std::max<float>(x, Limits::min()) : 0);
  return x >= kBeyond ? Limits::max() : within;
}

// The common conversions again, for the CPU's vector instructions.
void define_common_conversions(Table& table) {
  table.define("cvt.rn.f32.s32", vectorized([](int32_t a) { return static_cast<float>(a); }));
  table.define("cvt.rn.f32.u32", vectorized([](uint32_t a) { return static_cast<float>(a); }));
  table.define("cvt.rn.f32.s64", scalar([](int64_t a) { return static_cast<float>(a); }));
  table.define("cvt.rn.f64.s64", scalar([](int64_t a) { return static_cast<double>(a); }));
  table.define("cvt.rn.f64.s32", vectorized([](int32_t a) { return static_cast<double>(a); }));
  table.define("cvt.irnd.ftz?.s32.f32",
               vectorized([](Mode m, float a) { return f32_to_integer<int32_t>(m, a); }));
  table.define("cvt.irnd.ftz?.u32.f32",
               vectorized([](Mode m, float a) { return f32_to_integer<uint32_t>(m, a); }));
  table.define("cvt.irnd.ftz?.f32.f32", vectorized([](Mode m, float a) {
                 return real_of(narrow<kF32>(to_integral(m.rounding, flushed(m.ftz, a))));
               }));
  table.define("cvt.ftz?.sat.f32.f32", vectorized([](Mode m, float a) {
                 return real_of(kF32.clamped(m, kF32.flushed(m.ftz, bits_of(a))));
               }));
  table.define("cvt.f64.f32", vectorized([](float a) { return double{a}; }));
  table.define("cvt.rn.f32.f64", vectorized([](double a) { return static_cast<float>(a); }));
  table.define("cvt.f32.f16", vectorized([](uint16_t a) {
                 return real_of(narrow<kF32>(widen<kF16>(uint32_t{a})));
               }));
  table.define("cvt.f32.f32", vectorized([](float a) { return a; }));
  table.define("cvt.f64.f64", vectorized([](double a) { return a; }));
  table.define("cvt.rnd?.f32.bf16",
               vectorized([](uint16_t a) { return widen<kBf16>(uint32_t{a}); }));
  table.define("cvt.rn.f16.f32", vectorized([](float a) -> uint16_t { return narrow<kF16>(a); }));
  table.define("cvt.rn.bf16.f32", vectorized([](float a) -> uint16_t { return narrow<kBf16>(a); }));
  table.define("cvt.rn.f16x2.f32", vectorized([](float a, float b) {
                 return narrow<kF16>(a) << 16 | narrow<kF16>(b);
               }));
  table.define("cvt.rn.bf16x2.f32", vectorized([](float a, float b) {
                 return narrow<kBf16>(a) << 16 | narrow<kBf16>(b);
               }));
}

// The two saturated integers go into the low end of `c`, which moves up.
uint32_t packed_integers(Mode mode, int32_t a, int32_t b, uint64_t c) {
  const NamedType& to = first_type(mode);
  for (const int32_t x : {a, b}) c = c << to.bits | (to.saturated(x) & to.mask());
  return c;
}

void define_packed_conversions(Table& table) {
  using T = Last<uint32_t>;
  table.let("F8", "e4m3x2|e5m2x2");
  table.define({"cvt.rn|rz.relu?.satfinite?.f16x2|bf16x2.f32", "cvt.rn.satfinite.relu?.F8.f32"},
               scalar([](Mode m, T a, T b) { return real_pair(m, a.bits, b.bits); }));
  table.define(
      {"cvt.rn.satfinite.relu?.F8.f16x2", "cvt.rn.relu?.f16x2.F8"}, scalar([](Mode m, T a) {
        return real_pair(m, last_type(m).element(a.bits, 1), last_type(m).element(a.bits, 0));
      }));
  table.define({"cvt.rna.satfinite?.tf32.f32", "cvt.rn|rz.satfinite?.relu?.tf32.f32"},
               scalar([](Mode m, T a) -> uint32_t {
                 return real_to_real(m, a.bits) << (kF32.bits() - kTf32.bits());
               }));
  table.define("cvt.pack.sat.u16|s16.s32",
               scalar([](Mode m, int32_t a, int32_t b) { return packed_integers(m, a, b, 0); }));
  table.define(
      "cvt.pack.sat.u2|s2|u4|s4|u8|s8.s32.b32",
      scalar([](Mode m, int32_t a, int32_t b, uint32_t c) { return packed_integers(m, a, b, c); }));
}

}  // namespace

void define_conversions(Table& table) {
  table.let("irnd", "rni|rzi|rmi|rpi");
  table.let("I", "u8|u16|u32|u64|s8|s16|s32|s64");
  define_common_conversions(table);
  define_between<uint64_t, uint32_t>(table);
  define_between<uint32_t, uint64_t>(table);
  define_between<uint32_t, uint32_t>(table);
  define_between<uint64_t, uint64_t>(table);
  define_packed_conversions(table);
}

}  // namespace tensorvet::gpu::arithmetic
