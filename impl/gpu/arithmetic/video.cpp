// The SIMD video instructions, on operands that have no selector.

#include <algorithm>
#include <cstdlib>
#include <string>

#include "gpu/arithmetic/table.hpp"
#include "gpu/arithmetic/types.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

using VideoOperation = int (*)(Mode, int, int);

// The results are packed, or with .add summed onto `c`.
[[gnu::noinline]] uint32_t video(VideoOperation operation, int bits, Mode mode, uint32_t a,
                                 uint32_t b, uint32_t c) {
  // vset names no type for its result, so its first type is that of `a`.
  const bool is_comparison = mode.accepts != 0;
  const NamedType of_d{.bits = bits, .is_signed = first_type(mode).is_signed};
  const NamedType of_a{.bits = bits,
                       .is_signed = is_comparison ? of_d.is_signed : mode.middle_is_signed};
  const NamedType of_b{.bits = bits, .is_signed = last_type(mode).is_signed};
  uint32_t packed = 0;
  for (int shift = 0; shift < 32; shift += bits) {
    int x = operation(mode, of_a.value(a >> shift), of_b.value(b >> shift));
    if (mode.sat) x = of_d.saturated(x);
    packed |= (x & of_d.mask()) << shift;
    c += x;
  }
  return mode.variant == kThenAdd ? c : packed;
}

template <class Operation>
void define_simd(Table& table, const std::string& name, const std::string& syntax, Operation) {
  using T = uint32_t;
  table.define(name + "2." + syntax,
               scalar([](Mode m, T a, T b, T c) { return video(Operation{}, 16, m, a, b, c); }));
  table.define(name + "4." + syntax,
               scalar([](Mode m, T a, T b, T c) { return video(Operation{}, 8, m, a, b, c); }));
}

}  // namespace

void define_video(Table& table) {
  table.let("T", "u32|s32");
  const std::string syntax = "T.T.T.sat|add?";
  define_simd(table, "vadd", syntax, [](Mode, int a, int b) { return a + b; });
  define_simd(table, "vsub", syntax, [](Mode, int a, int b) { return a - b; });
  define_simd(table, "vavrg", syntax,
              [](Mode, int a, int b) { return (a + b + (a + b >= 0 ? 1 : 0)) >> 1; });
  define_simd(table, "vabsdiff", syntax, [](Mode, int a, int b) { return std::abs(a - b); });
  define_simd(table, "vmin", syntax, [](Mode, int a, int b) { return std::min(a, b); });
  define_simd(table, "vmax", syntax, [](Mode, int a, int b) { return std::max(a, b); });
  define_simd(table, "vset", "T.T.eq|ne|lt|le|gt|ge.add?", [](Mode m, int a, int b) {
    return (m.accepts & (a < b ? kLess : a == b ? kEqual : kGreater)) != 0 ? 1 : 0;
  });
}

}  // namespace tensorvet::gpu::arithmetic
