// Integer arithmetic, and extended precision with the carry flag.

#include <algorithm>
#include <limits>

#include "gpu/arithmetic/table.hpp"
#include "gpu/arithmetic/types.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

// Arithmetic on this wraps around, which on a signed or promoted type would be undefined.
template <class T>
auto wrapping(T x) {
  return std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>{0} + x;
}

template <class T, class Signed, class Unsigned>
using SignedAs = std::conditional_t<std::is_signed_v<T>, Signed, Unsigned>;

template <class T>
using Twice = std::conditional_t<sizeof(T) == 2, SignedAs<T, int32_t, uint32_t>,
                                 std::conditional_t<sizeof(T) == 4, SignedAs<T, int64_t, uint64_t>,
                                                    SignedAs<T, __int128_t, __uint128_t>>>;

template <class T>
Twice<T> product(T a, T b) {
  return static_cast<Twice<T>>(a) * static_cast<Twice<T>>(b);
}

template <class T>
T high_product(T a, T b) {
  return product(a, b) >> (8 * sizeof(T));
}

// Bits 16 to 47, or 0 to 31, of the product of the low 24 bits.
template <class T>
T product24(Mode mode, T a, T b) {
  return product<T>((a << 8) >> 8, (b << 8) >> 8) >> (mode.hi ? 16 : 0);
}

int32_t saturate32(int64_t x) { return std::clamp<int64_t>(x, INT32_MIN, INT32_MAX); }

// The manual leaves division by zero open. GPUs are reported to give all ones.
template <class T>
T quotient(T a, T b) {
  // A double is exact enough for 32 bits, and the CPU divides several at once.
  using Exact = std::conditional_t<sizeof(T) == 4, double, T>;
  const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
  const T ordinary = static_cast<Exact>(a) / static_cast<Exact>(negates || b == 0 ? 1 : b);
  return b == 0 ? ~T{0} : negates ? static_cast<T>(-wrapping(a)) : ordinary;
}

template <class T>
T remainder_of(T a, T b) {
  return b == 0 ? ~T{0} : static_cast<T>(wrapping(a) - wrapping(quotient(a, b)) * b);
}

template <class T>
void define_integer(Table& table, std::string_view type) {
  table.let("T", type);
  table.define("add.T", vectorized([](T a, T b) -> T { return wrapping(a) + b; }));
  table.define("sub.T", vectorized([](T a, T b) -> T { return wrapping(a) - b; }));
  table.define("mul.lo.T", vectorized([](T a, T b) -> T { return wrapping(a) * b; }));
  table.define("mad.lo.T", vectorized([](T a, T b, T c) -> T { return wrapping(a) * b + c; }));
  table.define("mul.hi.T", vectorized([](T a, T b) { return high_product(a, b); }));
  table.define("mad.hi.T",
               scalar([](T a, T b, T c) -> T { return high_product(a, b) + wrapping(c); }));

  table.define("min.T", vectorized([](T a, T b) { return a < b ? a : b; }));
  table.define("max.T", vectorized([](T a, T b) { return a < b ? b : a; }));
  table.define("sad.T", scalar([](T a, T b, T c) -> T {
                 return wrapping(c) + std::max(a, b) - std::min(a, b);
               }));
  if constexpr (std::is_signed_v<T>) {
    table.define("abs.T", vectorized([](T a) -> T { return a < 0 ? -wrapping(a) : wrapping(a); }));
    table.define("neg.T", vectorized([](T a) -> T { return -wrapping(a); }));
  }
  if constexpr (sizeof(T) < 8) {
    table.define("mul.wide.T", vectorized([](T a, T b) { return product(a, b); }));
    table.define("mad.wide.T", vectorized([](T a, T b, Twice<T> c) -> Twice<T> {
                   return product(a, b) + wrapping(c);
                 }));
  }
  const auto divide = [](T a, T b) { return quotient(a, b); };
  const auto remain = [](T a, T b) { return remainder_of(a, b); };
  if constexpr (sizeof(T) != 4) {
    table.define("div.T", scalar(divide));
    table.define("rem.T", scalar(remain));
  } else {
    table.define("div.T", vectorized(divide));
    table.define("rem.T", vectorized(remain));
    table.define("mul24.lo|hi.T", scalar([](Mode m, T a, T b) { return product24(m, a, b); }));
    table.define("mad24.lo|hi.T", scalar([](Mode m, T a, T b, T c) -> T {
                   return product24(m, a, b) + wrapping(c);
                 }));
  }
}

void define_saturating(Table& table) {
  using T = int32_t;
  table.define("add.sat.s32", scalar([](T a, T b) { return saturate32(int64_t{a} + b); }));
  table.define("sub.sat.s32", scalar([](T a, T b) { return saturate32(int64_t{a} - b); }));
  table.define("mad.hi.sat.s32",
               scalar([](T a, T b, T c) { return saturate32(int64_t{c} + high_product(a, b)); }));
  table.define("mad24.hi.sat.s32", scalar([](Mode m, T a, T b, T c) {
                 return saturate32(int64_t{c} + product24(m, a, b));
               }));
  table.define("min.relu.s32", scalar([](T a, T b) { return std::max(std::min(a, b), 0); }));
  table.define("max.relu.s32", scalar([](T a, T b) { return std::max({a, b, 0}); }));
}

template <class Operation>
Meaning on_16x2(Operation) {
  return scalar([](Mode m, uint32_t a, uint32_t b) {
    const auto half = [&](int shift) {
      const int32_t x = Operation{}(static_cast<int32_t>(first_type(m).extended(a >> shift)),
                                    static_cast<int32_t>(first_type(m).extended(b >> shift)));
      return (m.relu && x < 0 ? 0U : x & 0xffffU) << shift;
    };
    return half(0) | half(16);
  });
}

void define_16x2(Table& table) {
  table.define("add.u16x2|s16x2", on_16x2([](int a, int b) { return a + b; }));
  table.define({"min.u16x2", "min.relu?.s16x2"},
               on_16x2([](int a, int b) { return std::min(a, b); }));
  table.define({"max.u16x2", "max.relu?.s16x2"},
               on_16x2([](int a, int b) { return std::max(a, b); }));
}

// Of all the elements of `a`, and as many bytes of `b`.
template <int Bits>
uint32_t dot_product(Mode mode, uint32_t a, uint32_t b) {
  const NamedType of_a{.bits = Bits, .is_signed = first_type(mode).is_signed};
  const NamedType of_b{.bits = 8, .is_signed = last_type(mode).is_signed};
  uint32_t sum = 0;
  for (int i = 0; i < 32 / Bits; ++i)
    sum += of_a.extended(a >> (i * Bits)) * of_b.extended(b >> (i * 8));
  return sum;
}

void define_dot_products(Table& table) {
  using T = uint32_t;
  table.let("T", "u32|s32");
  table.define("dp4a.T.T",
               vectorized([](Mode m, T a, T b, T c) { return c + dot_product<8>(m, a, b); }));
  table.define("dp2a.lo|hi.T.T", scalar([](Mode m, T a, T b, T c) {
                 return c + dot_product<16>(m, a, m.hi ? b >> 16 : b);
               }));
}

template <class T>
T add_with_carry(Mode mode, T a, T b, uint32_t carry_in, Carry carry) {
  using Unsigned = std::make_unsigned_t<T>;
  const auto sum = Twice<Unsigned>{wrapping(a)} + wrapping(b) + carry_in;
  if (mode.cc) carry = sum >> (8 * sizeof(T));
  return sum;
}

// Subtraction adds the complement, so the flag is set when there is no borrow. That shows only in
// code that hands the flag between an addition and a subtraction.
template <class T>
void define_extended(Table& table, std::string_view type) {
  static constexpr auto kHalf = [](Mode m, T a, T b) -> T {
    return m.hi ? high_product(a, b) : wrapping(a) * b;
  };
  table.let("T", type);
  table.define("add.cc.T",
               scalar([](Mode m, T a, T b, Carry f) { return add_with_carry(m, a, b, 0, f); }));
  table.define("addc.cc?.T",
               scalar([](Mode m, T a, T b, Carry f) { return add_with_carry(m, a, b, f, f); }));
  table.define("sub.cc.T",
               scalar([](Mode m, T a, T b, Carry f) { return add_with_carry(m, a, ~b, 1, f); }));
  table.define("subc.cc?.T",
               scalar([](Mode m, T a, T b, Carry f) { return add_with_carry(m, a, ~b, f, f); }));
  table.define("mad.lo|hi.cc.T", scalar([](Mode m, T a, T b, T c, Carry f) {
                 return add_with_carry(m, kHalf(m, a, b), c, 0, f);
               }));
  table.define("madc.lo|hi.cc?.T", scalar([](Mode m, T a, T b, T c, Carry f) {
                 return add_with_carry(m, kHalf(m, a, b), c, f, f);
               }));
}

}  // namespace

void define_integers(Table& table) {
  define_integer<int32_t>(table, "s32");
  define_integer<int64_t>(table, "s64");
  define_integer<int16_t>(table, "s16");
  define_integer<uint32_t>(table, "u32");
  define_integer<uint64_t>(table, "u64");
  define_integer<uint16_t>(table, "u16");
  define_saturating(table);
  define_16x2(table);
  define_dot_products(table);
  define_extended<int32_t>(table, "s32");
  define_extended<int64_t>(table, "s64");
  define_extended<uint32_t>(table, "u32");
  define_extended<uint64_t>(table, "u64");
}

}  // namespace tensorvet::gpu::arithmetic
