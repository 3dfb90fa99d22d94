// setp, set and testp.

#include <array>
#include <string>

#include "gpu/arithmetic/table.hpp"
#include "gpu/arithmetic/types.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

template <class T>
bool holds(Mode mode, T a, T b) {
  const uint32_t otherwise = !std::is_floating_point_v<T> || a > b ? kGreater : kUnordered;
  return (mode.accepts & (a < b ? kLess : a == b ? kEqual : otherwise)) != 0;
}

// Compares one element of the opcode's last type.
[[gnu::noinline]] bool holds_at(int index, Mode mode, uint64_t a, uint64_t b) {
  const NamedType& type = last_type(mode);
  if (!type.is_real()) return holds(mode, type.value(a), type.value(b));
  const auto value = [&](uint64_t word) {
    return decode(type.format, type.format.flushed(mode.ftz, type.element(word, index)));
  };
  return holds(mode, value(a), value(b));
}

bool combined(Mode mode, bool a, bool c) {
  switch (mode.variant) {
    case kAnd: return a && c;
    case kOr: return a || c;
    case kXor: return a != c;
    default: return a;
  }
}

// The second result is of the upper elements if there are any, and otherwise the opposite.
std::array<bool, 2> both_predicates(Mode mode, uint64_t a, uint64_t b, bool c) {
  const bool first = holds_at(0, mode, a, b);
  const bool second = last_type(mode).count == 2 ? holds_at(1, mode, a, b) : !first;
  return {combined(mode, first, c), combined(mode, second, c)};
}

// True is 1.0 in a real type, and all ones in an integer.
First<uint32_t> truth_values(Mode mode, uint64_t a, uint64_t b, bool c) {
  const NamedType& type = first_type(mode);
  const auto truth = static_cast<uint32_t>(type.is_real() ? type.format.one() : type.extended(~0U));
  const auto at = [&](int index) {
    return combined(mode, holds_at(index, mode, a, b), c) ? truth : 0;
  };
  return {last_type(mode).count == 2 ? (at(0) & 0xffff) | at(1) << 16 : at(0)};
}

template <class T>
void define_plain_setp(Table& table, std::initializer_list<std::string_view> patterns) {
  table.define(patterns, vectorized([](Mode m, T a, T b) { return holds(m, a, b); }));
}

template <Format Of>
void define_half_setp(Table& table, std::string_view pattern) {
  table.define(pattern, vectorized([](Mode m, uint16_t a, uint16_t b) {
                 return holds(m, widen<Of>(uint32_t{a}), widen<Of>(uint32_t{b}));
               }));
}

// `syntax` lacks the mnemonic and the Boolean operation.
template <class Word>
void define_setp(Table& table, const std::string& syntax, int results) {
  using T = Last<Word>;
  if (results == 1) {
    table.define("setp." + syntax,
                 scalar([](Mode m, T a, T b) { return holds_at(0, m, a.bits, b.bits); }));
    table.define("setp.and|or|xor." + syntax, scalar([](Mode m, T a, T b, bool c) {
                   return combined(m, holds_at(0, m, a.bits, b.bits), c);
                 }));
  } else {
    table.define("setp." + syntax, scalar([](Mode m, T a, T b) {
                   return both_predicates(m, a.bits, b.bits, false);
                 }));
    table.define("setp.and|or|xor." + syntax, scalar([](Mode m, T a, T b, bool c) {
                   return both_predicates(m, a.bits, b.bits, c);
                 }));
  }
}

template <class Word>
void define_set(Table& table, const std::string& syntax) {
  using T = Last<Word>;
  table.define("set." + syntax,
               scalar([](Mode m, T a, T b) { return truth_values(m, a.bits, b.bits, false); }));
  table.define("set.and|or|xor." + syntax,
               scalar([](Mode m, T a, T b, bool c) { return truth_values(m, a.bits, b.bits, c); }));
}

template <class Word>
void define_any_comparison(Table& table) {
  for (const char* syntax : {"eq|ne.B", "ordered.S", "unsigned.U", "real.ftz?.f32", "real.f64"}) {
    define_setp<Word>(table, syntax, 1);
    define_setp<Word>(table, syntax, 2);
  }
  for (const char* syntax : {"real.ftz?.f16", "real.bf16"}) define_setp<Word>(table, syntax, 1);
  for (const char* syntax : {"real.ftz?.f16x2", "real.bf16x2"}) define_setp<Word>(table, syntax, 2);
  for (const char* syntax : {"eq|ne.u32|s32|f32|f16|bf16.B", "ordered.u32|s32|f32|f16|bf16.S",
                             "unsigned.u32|s32|f32|f16|bf16.U", "real.ftz?.u32|s32|f32|f16.f32",
                             "real.u32|s32|f32|f16|bf16.f64", "real.bf16.f16|f32",
                             "real.ftz?.u16|s16|u32|s32|f16.f16", "real.u16|s16|u32|s32|bf16.bf16",
                             "real.ftz?.u32|s32|f16x2.f16x2", "real.u32|s32|bf16x2.bf16x2"}) {
    define_set<Word>(table, syntax);
  }
}

// The manual counts zero as normal.
Category category_of(Format format, uint64_t bits) {
  const uint64_t magnitude = format.magnitude(bits);
  if (magnitude >= format.infinity()) return format.is_nan(bits) ? kNotANumber : kInfinite;
  return magnitude != 0 && magnitude < format.least_normal() ? kSubnormal : kNormal;
}

template <class Word>
void define_testp(Table& table) {
  table.define("testp.finite|infinite|number|notanumber|normal|subnormal.f32|f64",
               scalar([](Mode m, Last<Word> a) {
                 return (m.accepts & category_of(last_type(m).format, a.bits)) != 0;
               }));
}

}  // namespace

void define_comparisons(Table& table) {
  table.let("ordered", "eq|ne|lt|le|gt|ge");
  table.let("unsigned", "ordered|lo|ls|hi|hs");
  table.let("real", "ordered|equ|neu|ltu|leu|gtu|geu|num|nan");
  table.let("B", "b16|b32|b64");
  table.let("S", "s16|s32|s64");
  table.let("U", "u16|u32|u64");

  define_plain_setp<int32_t>(table, {"setp.ordered.s32"});
  define_plain_setp<int64_t>(table, {"setp.ordered.s64"});
  define_plain_setp<int16_t>(table, {"setp.ordered.s16"});
  define_plain_setp<uint32_t>(table, {"setp.unsigned.u32", "setp.eq|ne.b32"});
  define_plain_setp<uint64_t>(table, {"setp.unsigned.u64", "setp.eq|ne.b64"});
  define_plain_setp<uint16_t>(table, {"setp.unsigned.u16", "setp.eq|ne.b16"});
  define_plain_setp<float>(table, {"setp.real.f32"});
  define_plain_setp<double>(table, {"setp.real.f64"});
  define_half_setp<kF16>(table, "setp.real.f16");
  define_half_setp<kBf16>(table, "setp.real.bf16");
  table.define("setp.real.ftz.f32", vectorized([](Mode m, float a, float b) {
                 return holds(m, flushed(true, a), flushed(true, b));
               }));

  define_any_comparison<uint32_t>(table);
  define_any_comparison<uint64_t>(table);
  define_testp<uint32_t>(table);
  define_testp<uint64_t>(table);
}

}  // namespace tensorvet::gpu::arithmetic
