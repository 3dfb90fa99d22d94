// Instructions that copy bits: mov, with its packing and unpacking, selp and slct.

#include <array>

#include "gpu/arithmetic/format.hpp"
#include "gpu/arithmetic/table.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

template <class T>
void define_copies(Table& table, std::string_view types) {
  table.let("T", types);
  table.define("mov.T", vectorized([](T a) { return a; }));
  table.define("selp.T", vectorized([](T a, T b, bool c) { return c ? a : b; }));
  table.define("slct.T.s32", scalar([](T a, T b, int32_t c) { return c >= 0 ? a : b; }));
  table.define("slct.ftz?.T.f32",
               scalar([](Mode m, T a, T b, float c) { return flushed(m.ftz, c) >= 0 ? a : b; }));
}

template <class Whole, class Half>
void define_halves(Table& table, std::string_view pattern) {
  static constexpr int kBits = 8 * sizeof(Half);
  table.define(pattern, vectorized([](Half a, Half b) -> Whole { return a | Whole{b} << kBits; }));
  table.define(pattern, vectorized([](Whole a) {
                 return std::array{static_cast<Half>(a), static_cast<Half>(a >> kBits)};
               }));
}

template <class Whole, class Quarter>
void define_quarters(Table& table, std::string_view pattern) {
  static constexpr int kBits = 8 * sizeof(Quarter);
  table.define(pattern, scalar([](Quarter a, Quarter b, Quarter c, Quarter d) {
                 return a | Whole{b} << kBits | Whole{c} << (2 * kBits) | Whole{d} << (3 * kBits);
               }));
  table.define(pattern, scalar([](Whole a) {
                 const auto part = [a](int index) -> Quarter { return a >> (index * kBits); };
                 return std::array{part(0), part(1), part(2), part(3)};
               }));
}

}  // namespace

void define_moves(Table& table) {
  define_copies<First<uint32_t>>(table, "b32|u32|s32|f32");
  define_copies<First<uint64_t>>(table, "b64|u64|s64|f64");
  define_copies<uint16_t>(table, "b16|u16");
  define_copies<int16_t>(table, "s16");
  table.define("mov.pred", vectorized([](bool a) { return a; }));
  define_halves<uint16_t, uint8_t>(table, "mov.b16");
  define_halves<uint32_t, uint16_t>(table, "mov.b32");
  define_halves<uint64_t, uint32_t>(table, "mov.b64");
  define_quarters<uint32_t, uint8_t>(table, "mov.b32");
  define_quarters<uint64_t, uint16_t>(table, "mov.b64");
}

}  // namespace tensorvet::gpu::arithmetic
