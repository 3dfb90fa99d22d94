// The video instructions, on operands that have no selector.

#include <algorithm>
#include <cstdlib>
#include <string>

#include "gpu/arithmetic/table.hpp"
#include "gpu/arithmetic/types.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

using VideoOperation = int64_t (*)(Mode, int64_t, int64_t);

// vset names no type for its result, so its first type is that of `a`.
bool is_vset(Mode mode) { return mode.accepts != 0; }

NamedType video_result(Mode mode, int bits) {
  return {.bits = bits, .is_signed = !is_vset(mode) && first_type(mode).is_signed};
}

int64_t video_element(VideoOperation operation, int bits, Mode mode, uint32_t a, uint32_t b) {
  const NamedType of_a{
      .bits = bits,
      .is_signed = is_vset(mode) ? first_type(mode).is_signed : mode.middle_is_signed};
  const NamedType of_b{.bits = bits, .is_signed = last_type(mode).is_signed};
  const int64_t result = operation(mode, of_a.value(a), of_b.value(b));
  return mode.sat ? video_result(mode, bits).saturated(result) : result;
}

[[gnu::noinline]] uint32_t scalar_video(VideoOperation operation, Mode mode, uint32_t a, uint32_t b,
                                        uint32_t c) {
  const int64_t result = video_element(operation, 32, mode, a, b);
  const int64_t third = video_result(mode, 32).value(c);
  if (mode.variant == kThenMin) return std::min(result, third);
  if (mode.variant == kThenMax) return std::max(result, third);
  return static_cast<uint32_t>(result) + c;
}

// The results are packed, or with .add summed onto `c`.
[[gnu::noinline]] uint32_t simd_video(VideoOperation operation, int bits, Mode mode, uint32_t a,
                                      uint32_t b, uint32_t c) {
  uint32_t packed = 0;
  for (int shift = 0; shift < 32; shift += bits) {
    const int64_t result = video_element(operation, bits, mode, a >> shift, b >> shift);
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

int64_t video_shift(Mode mode, int64_t amount) {
  return mode.clamp ? std::min<int64_t>(amount, 32) : amount % 32;
}

}  // namespace

void define_video(Table& table) {
  using T = int64_t;
  table.let("T", "u32|s32");
  define_video_arithmetic(table, "vadd", [](Mode, T a, T b) { return a + b; });
  define_video_arithmetic(table, "vsub", [](Mode, T a, T b) { return a - b; });
  define_video_arithmetic(table, "vabsdiff", [](Mode, T a, T b) { return std::abs(a - b); });
  define_video_arithmetic(table, "vmin", [](Mode, T a, T b) { return std::min(a, b); });
  define_video_arithmetic(table, "vmax", [](Mode, T a, T b) { return std::max(a, b); });
  define_simd_video(table, "vavrg", "T.T.T.sat|add?",
                    [](Mode, T a, T b) { return (a + b + (a + b >= 0 ? 1 : 0)) >> 1; });
  define_scalar_video(table, "vshl.T.T.u32.sat?.clamp|wrap",
                      [](Mode m, T a, T b) { return a << video_shift(m, b); });
  define_scalar_video(table, "vshr.T.T.u32.sat?.clamp|wrap",
                      [](Mode m, T a, T b) { return a >> video_shift(m, b); });

  const auto compare = [](Mode m, T a, T b) -> T {
    return (m.accepts & (a < b ? kLess : a == b ? kEqual : kGreater)) != 0;
  };
  define_scalar_video(table, "vset.T.T.eq|ne|lt|le|gt|ge", compare);
  define_simd_video(table, "vset", "T.T.eq|ne|lt|le|gt|ge.add?", compare);
}

}  // namespace tensorvet::gpu::arithmetic
