// Floating-point instructions that round nothing: abs, neg, copysign, min and max.

#include <functional>
#include <string>

#include "gpu/arithmetic/format.hpp"
#include "gpu/arithmetic/table.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

// What an instruction makes of a NaN that it is given.
template <Format Of, class Bits>
Bits passed_on(Bits nan) {
  return Of == kF64 ? nan | static_cast<Bits>(Of.quiet_bit()) : static_cast<Bits>(Of.nan());
}

template <Format Of, class Bits>
Bits with_sign(Mode mode, Bits a, Bits sign) {
  return Of.is_nan(a) ? passed_on<Of>(a) : Of.magnitude(Of.flushed(mode.ftz, a)) | Of.sign_of(sign);
}

template <Format Of, class Precedes, class Bits>
[[gnu::always_inline]] inline Bits extreme(Mode mode, Bits a, Bits b) {
  const Bits x = Of.flushed(mode.ftz, mode.abs ? Of.magnitude(a) : a);
  const Bits y = Of.flushed(mode.ftz, mode.abs ? Of.magnitude(b) : b);
  const bool takes_x = Of.is_nan(y) || (!Of.is_nan(x) && Precedes{}(Of.rank(x), Of.rank(y)));
  const bool is_nan = mode.nan ? Of.is_nan(x) || Of.is_nan(y) : Of.is_nan(x) && Of.is_nan(y);
  return is_nan ? passed_on<Of>(b) : (takes_x ? x : y) | (mode.xorsign ? Of.sign_of(a ^ b) : 0);
}

template <class Type, class Precedes>
void define_extreme(Table& table, const std::string& syntax) {
  using T = First<typename Type::Word>;
  const Meaning meaning = vectorized([](Mode m, T a, T b) -> T {
    return {Type::map([m](auto x, auto y) __attribute__((
                          always_inline)) { return extreme<Type::kFormat, Precedes>(m, x, y); },
                      a.bits, b.bits)};
  });
  if constexpr (Type::kFormat == kF64) {
    table.define(syntax, meaning);
  } else {
    table.define({syntax + ".NaN?", syntax + ".NaN?.xorsign.abs"}, meaning);
  }
}

template <class Type>
void define_signs_of(Table& table, const std::string& syntax) {
  using T = First<typename Type::Word>;
  using Bits = typename Type::Element;
  table.define(
      "abs." + syntax, vectorized([](Mode m, T a) -> T {
        return {Type::map([m](Bits x) { return with_sign<Type::kFormat>(m, x, Bits{0}); }, a.bits)};
      }));
  table.define(
      "neg." + syntax, vectorized([](Mode m, T a) -> T {
        return {Type::map([m](Bits x) { return with_sign<Type::kFormat>(m, x, ~x); }, a.bits)};
      }));
  define_extreme<Type, std::less<>>(table, "min." + syntax);
  define_extreme<Type, std::greater<>>(table, "max." + syntax);
}

// The most common form, spared the work of the modifiers.
template <class Precedes>
Meaning plain_extreme() {
  return vectorized([](float a, float b) {
    return real_of(extreme<kF32, Precedes>(Mode{}, bits_of(a), bits_of(b)));
  });
}

template <class Precedes>
Meaning extreme_of_three() {
  using T = First<uint32_t>;
  return scalar([](Mode m, T a, T b, T c) -> T {
    return {extreme<kF32, Precedes>(m, extreme<kF32, Precedes>(m, a.bits, b.bits), c.bits)};
  });
}

}  // namespace

void define_signs(Table& table) {
  table.define("min.f32", plain_extreme<std::less<>>());
  table.define("max.f32", plain_extreme<std::greater<>>());
  define_signs_of<Reals<kF32>>(table, "ftz?.f32");
  define_signs_of<Reals<kF64>>(table, "f64");
  define_signs_of<Reals<kF16>>(table, "ftz?.f16");
  define_signs_of<Reals<kF16, 2>>(table, "ftz?.f16x2");
  define_signs_of<Reals<kBf16>>(table, "bf16");
  define_signs_of<Reals<kBf16, 2>>(table, "bf16x2");
  table.define("min.ftz?.NaN?.abs?.f32", extreme_of_three<std::less<>>());
  table.define("max.ftz?.NaN?.abs?.f32", extreme_of_three<std::greater<>>());
  table.define("copysign.f32", vectorized([](float a, float b) { return std::copysign(b, a); }));
  table.define("copysign.f64", vectorized([](double a, double b) { return std::copysign(b, a); }));
}

}  // namespace tensorvet::gpu::arithmetic
