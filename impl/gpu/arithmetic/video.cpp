// The video instructions, on operands that have no selector.

#include <algorithm>
#include <string>

#include "gpu/arithmetic/table.hpp"
#include "gpu/arithmetic/types.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

// No operation overflows it.
using Exact = __int128_t;
using VideoOperation = Exact (*)(Mode, Exact, Exact);

// vset names no type for its result, so its first type is that of `a`.
bool is_vset(Mode mode) { return mode.accepts != 0; }

NamedType video_result(Mode mode, int bits) {
  return {.bits = bits, .is_signed = !is_vset(mode) && first_type(mode).is_signed};
}

Exact video_element(VideoOperation operation, int bits, Mode mode, uint32_t a, uint32_t b) {
  const NamedType of_a{
      .bits = bits,
      .is_signed = is_vset(mode) ? first_type(mode).is_signed : mode.middle_is_signed};
  const NamedType of_b{.bits = bits, .is_signed = last_type(mode).is_signed};
  const Exact result = operation(mode, of_a.value(a), of_b.value(b));
  return mode.sat ? video_result(mode, bits).saturated(result) : result;
}

[[gnu::noinline]] uint32_t scalar_video(VideoOperation operation, Mode mode, uint32_t a, uint32_t b,
                                        uint32_t c) {
  const Exact result = video_element(operation, 32, mode, a, b);
  const Exact third = video_result(mode, 32).value(c);
  if (mode.variant == kThenMin) return std::min(result, third);
  if (mode.variant == kThenMax) return std::max(result, third);
  return static_cast<uint32_t>(result) + c;
}

// The results are packed, or with .add summed onto `c`.
[[gnu::noinline]] uint32_t simd_video(VideoOperation operation, int bits, Mode mode, uint32_t a,
                                      uint32_t b, uint32_t c) {
  uint32_t packed = 0;
  for (int shift = 0; shift < 32; shift += bits) {
    const Exact result = video_element(operation, bits, mode, a >> shift, b >> shift);
    packed |= (result & ((1 << bits) - 1)) << shift;
    c += result;
  }
  return mode.variant == kThenAdd ? c : packed;
}

template <class Operation>
void define_scalar_video(Table& table, const std::string& pattern, Operation) {
  using T = uint32_t;
  table.define(pattern,
               scalar([](Mode m, T a, T b) { return scalar_video(Operation{}, m, a, b, 0); }));
  table.define(pattern + ".add|min|max",
               scalar([](Mode m, T a, T b, T c) { return scalar_video(Operation{}, m, a, b, c); }));
}

template <class Operation>
void define_simd_video(Table& table, const std::string& name, const std::string& syntax,
                       Operation) {
  using T = uint32_t;
  table.define(name + "2." + syntax, scalar([](Mode m, T a, T b, T c) {
                 return simd_video(Operation{}, 16, m, a, b, c);
               }));
  table.define(name + "4." + syntax, scalar([](Mode m, T a, T b, T c) {
                 return simd_video(Operation{}, 8, m, a, b, c);
               }));
}

template <class Operation>
void define_video_arithmetic(Table& table, const std::string& name, Operation operation) {
  define_scalar_video(table, name + ".T.T.T.sat?", operation);
  define_simd_video(table, name, "T.T.T.sat|add?", operation);
}

Exact video_shift(Mode mode, Exact amount) {
  return mode.clamp ? std::min<Exact>(amount, 32) : amount % 32;
}

}  // namespace

void define_video(Table& table) {
  table.let("T", "u32|s32");
  define_video_arithmetic(table, "vadd", [](Mode, Exact a, Exact b) { return a + b; });
  define_video_arithmetic(table, "vsub", [](Mode, Exact a, Exact b) { return a - b; });
  define_video_arithmetic(table, "vabsdiff",
                          [](Mode, Exact a, Exact b) { return a < b ? b - a : a - b; });
  define_video_arithmetic(table, "vmin", [](Mode, Exact a, Exact b) { return std::min(a, b); });
  define_video_arithmetic(table, "vmax", [](Mode, Exact a, Exact b) { return std::max(a, b); });
  define_simd_video(table, "vavrg", "T.T.T.sat|add?",
                    [](Mode, Exact a, Exact b) { return (a + b + (a + b >= 0 ? 1 : 0)) >> 1; });
  define_scalar_video(table, "vshl.T.T.u32.sat?.clamp|wrap",
                      [](Mode m, Exact a, Exact b) { return a << video_shift(m, b); });
  define_scalar_video(table, "vshr.T.T.u32.sat?.clamp|wrap",
                      [](Mode m, Exact a, Exact b) { return a >> video_shift(m, b); });

  const auto compare = [](Mode m, Exact a, Exact b) -> Exact {
    return (m.accepts & (a < b ? kLess : a == b ? kEqual : kGreater)) != 0;
  };
  define_scalar_video(table, "vset.T.T.eq|ne|lt|le|gt|ge", compare);
  define_simd_video(table, "vset", "T.T.eq|ne|lt|le|gt|ge.add?", compare);
}

}  // namespace tensorvet::gpu::arithmetic
