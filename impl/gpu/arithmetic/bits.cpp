// Logic, shifts, bit fields and permutations of bytes.

#include <algorithm>
#include <bit>

#include "gpu/arithmetic/table.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

template <class T>
constexpr uint32_t kWidth = 8 * sizeof(T);

constexpr uint32_t kNoBit = ~uint32_t{0};

// PTX's shifts take any amount.
template <class T>
T shift_left(T a, uint32_t amount) {
  return amount < kWidth<T> ? a << amount : 0;
}

template <class T>
T shift_right(T a, uint32_t amount) {
  if constexpr (std::is_signed_v<T>) return a >> std::min(amount, kWidth<T> - 1);
  return amount < kWidth<T> ? a >> amount : 0;
}

template <class T>
T low_bits(uint32_t count) {
  return ~shift_left(~T{0}, count);
}

uint32_t clamp_or_wrap(Mode mode, uint32_t amount) {
  return mode.clamp ? std::min(amount, 32U) : amount % 32;
}

// The manual wants a position or a length below 256. A GPU cuts a larger one only for 32 bits.
template <class T>
uint32_t field_amount(uint32_t amount) {
  return sizeof(T) == 8 ? amount : amount & 0xff;
}

template <class T>
T extract_field(T a, uint32_t position, uint32_t length) {
  if (length == 0) return 0;
  const uint32_t above = kWidth<T> - std::min(length, kWidth<T>);
  return shift_right(shift_left(shift_right(a, position), above), above);
}

template <class T>
T insert_field(T field, T into, uint32_t position, uint32_t length) {
  const T mask = shift_left(low_bits<T>(length), position);
  return (shift_left(field, position) & mask) | (into & ~mask);
}

template <class T>
T reverse_bits(T a) {
  for (uint32_t width = 1; width < kWidth<T>; width *= 2) {
    const T lower = ~T{0} / ((T{1} << width) + 1);
    a = (a & lower) << width | (a >> width & lower);
  }
  return a;
}

template <class T>
uint32_t find_leading_bit(Mode mode, T a) {
  const std::make_unsigned_t<T> bits = std::cmp_less(a, 0) ? ~a : a;
  if (bits == 0) return kNoBit;
  return mode.shiftamt ? std::countl_zero(bits) : std::bit_width(bits) - 1;
}

uint32_t find_nth_bit(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0) return (shift_right(mask, base) & 1) != 0 ? base : kNoBit;
  const int step = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    if ((mask >> position & 1) != 0) offset -= step;
    if (offset == 0) return position;
  }
  return kNoBit;
}

// Bit 4a + 2b + c of the table is the result for the bits a, b and c.
uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  const auto entry = [&](int index) { return -(table >> index & 1); };
  const auto pick = [](uint32_t by, uint32_t one, uint32_t zero) {
    return (by & one) | (~by & zero);
  };
  const auto by_c = [&](int index) { return pick(c, entry(index + 1), entry(index)); };
  return pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)));
}

// Each digit of the selector picks one of the eight bytes, or with its top bit that byte's sign.
uint32_t permute(uint32_t a, uint32_t b, uint32_t selector) {
  const auto byte_at = [&](int index) {
    const uint32_t digit = selector >> (4 * index);
    const uint32_t byte = ((digit & 4) != 0 ? b : a) >> (digit % 4 * 8) & 0xff;
    return ((digit & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * index);
  };
  return byte_at(0) | byte_at(1) | byte_at(2) | byte_at(3);
}

// For each Permutation, by the low two bits of the third source.
constexpr uint16_t kSelectors[][4] = {
    {0x3210, 0x4321, 0x5432, 0x6543},  // f4e
    {0x5670, 0x6701, 0x7012, 0x0123},  // b4e
    {0x0000, 0x1111, 0x2222, 0x3333},  // rc8
    {0x3210, 0x3211, 0x3222, 0x3333},  // ecl
    {0x0000, 0x1110, 0x2210, 0x3210},  // ecr
    {0x1010, 0x3232, 0x1010, 0x3232},  // rc16
};

template <class T>
void define_logic(Table& table, std::string_view type) {
  table.let("T", type);
  table.define("and.T", vectorized([](T a, T b) -> T { return a & b; }));
  table.define("or.T", vectorized([](T a, T b) -> T { return a | b; }));
  table.define("xor.T", vectorized([](T a, T b) -> T { return a ^ b; }));
  if constexpr (std::is_same_v<T, bool>) {
    table.define("not.T", vectorized([](T a) { return !a; }));
  } else {
    table.define("not.T", vectorized([](T a) -> T { return ~a; }));
    table.define("cnot.T", scalar([](T a) -> T { return a == 0 ? 1 : 0; }));
    table.define("shl.T", vectorized([](T a, uint32_t b) { return shift_left(a, b); }));
  }
}

template <class T>
void define_shift_right(Table& table, std::string_view pattern) {
  table.define(pattern, vectorized([](T a, uint32_t b) { return shift_right(a, b); }));
}

template <class T>
void define_untyped_fields(Table& table, std::string_view type) {
  table.let("T", type);
  table.define("popc.T", scalar([](T a) -> uint32_t { return std::popcount(a); }));
  table.define("clz.T", scalar([](T a) -> uint32_t { return std::countl_zero(a); }));
  table.define("brev.T", scalar([](T a) { return reverse_bits(a); }));
  table.define("bfi.T", vectorized([](T a, T b, uint32_t c, uint32_t d) {
                 return insert_field(a, b, field_amount<T>(c), field_amount<T>(d));
               }));
}

template <class T>
void define_typed_fields(Table& table, std::string_view type) {
  table.let("T", type);
  table.define("bfind.shiftamt?.T", scalar([](Mode m, T a) { return find_leading_bit(m, a); }));
  table.define("bfe.T", vectorized([](T a, uint32_t b, uint32_t c) {
                 return extract_field(a, field_amount<T>(b), field_amount<T>(c));
               }));
  if constexpr (sizeof(T) == 4) {
    table.define("szext.clamp|wrap.T", scalar([](Mode m, T a, uint32_t b) {
                   return extract_field(a, 0, clamp_or_wrap(m, b));
                 }));
  }
}

void define_b32(Table& table) {
  using T = uint32_t;
  table.define("fns.b32", scalar([](T a, T b, int32_t c) { return find_nth_bit(a, b, c); }));
  table.define("bmsk.clamp|wrap.b32", scalar([](Mode m, T a, T b) {
                 return shift_left(low_bits<T>(clamp_or_wrap(m, b)), clamp_or_wrap(m, a));
               }));
  table.define("shf.l.clamp|wrap.b32", vectorized([](Mode m, T a, T b, T c) {
                 return shift_left(b, clamp_or_wrap(m, c)) |
                        shift_right(a, 32 - clamp_or_wrap(m, c));
               }));
  table.define("shf.r.clamp|wrap.b32", vectorized([](Mode m, T a, T b, T c) {
                 return shift_left(b, 32 - clamp_or_wrap(m, c)) |
                        shift_right(a, clamp_or_wrap(m, c));
               }));
  table.define("lop3.b32", vectorized([](T a, T b, T c, T lut) { return look_up(a, b, c, lut); }));
  table.define("lop3.and|or.b32", scalar([](Mode m, T a, T b, T c, T lut, bool q) {
                 const T d = look_up(a, b, c, lut);
                 return std::pair(d, m.variant == kAnd ? d != 0 && q : d != 0 || q);
               }));
  table.define("prmt.b32", vectorized([](T a, T b, T c) { return permute(a, b, c); }));
  table.define("prmt.b32.f4e|b4e|rc8|ecl|ecr|rc16", scalar([](Mode m, T a, T b, T c) {
                 return permute(a, b, kSelectors[m.variant - kF4e][c % 4]);
               }));
}

}  // namespace

void define_bits(Table& table) {
  define_logic<bool>(table, "pred");
  define_logic<uint16_t>(table, "b16");
  define_logic<uint32_t>(table, "b32");
  define_logic<uint64_t>(table, "b64");
  define_shift_right<uint16_t>(table, "shr.b16|u16");
  define_shift_right<uint32_t>(table, "shr.b32|u32");
  define_shift_right<uint64_t>(table, "shr.b64|u64");
  define_shift_right<int16_t>(table, "shr.s16");
  define_shift_right<int32_t>(table, "shr.s32");
  define_shift_right<int64_t>(table, "shr.s64");
  define_untyped_fields<uint32_t>(table, "b32");
  define_untyped_fields<uint64_t>(table, "b64");
  define_typed_fields<uint32_t>(table, "u32");
  define_typed_fields<uint64_t>(table, "u64");
  define_typed_fields<int32_t>(table, "s32");
  define_typed_fields<int64_t>(table, "s64");
  define_b32(table);
}

}  // namespace tensorvet::gpu::arithmetic
