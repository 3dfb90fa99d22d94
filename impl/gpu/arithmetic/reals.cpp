// Correctly rounded arithmetic in every floating-point format.

#include <cmath>
#include <string>

#include "gpu/arithmetic/format.hpp"
#include "gpu/arithmetic/table.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

constexpr auto kAdd = [](auto a, auto b) { return a + b; };
constexpr auto kSubtract = [](auto a, auto b) { return a - b; };
constexpr auto kMultiply = [](auto a, auto b) { return a * b; };
constexpr auto kDivide = [](auto a, auto b) { return a / b; };
constexpr auto kReciprocal = [](auto a) { return 1 / a; };
constexpr auto kRoot = [](auto a) { return std::sqrt(a); };
constexpr auto kFma = [](auto a, auto b, auto c) { return std::fma(a, b, c); };

// An inexact sum gets an odd last bit, so that rounding it again to fewer bits is harmless.
template <class Real>
Real sum_rounded_to_odd(Real a, Real b) {
  const Real sum = a + b;
  const Real part_of_b = sum - a;
  const Real error = (a - (sum - part_of_b)) + (b - part_of_b);
  const auto toward_zero = bits_of(sum) - ((error < 0) != (sum < 0) ? 1 : 0);
  return std::abs(error) > 0 ? real_of(toward_zero | 1) : sum;
}

// A float has enough bits that the other operations on 16 bits may round twice, but fma may not.
// These products are exact.
constexpr auto kF16Fma = [](float a, float b, float c) { return sum_rounded_to_odd(a * b, c); };
constexpr auto kBf16Fma = [](double a, double b, double c) { return sum_rounded_to_odd(a * b, c); };

// Only f64 hands on a NaN's payload.
template <class... Rest>
uint64_t first_nan(uint64_t first, Rest... rest) {
  uint64_t otherwise = kF64.sign() | kF64.infinity();
  if constexpr (sizeof...(rest) != 0) otherwise = first_nan(rest...);
  return (kF64.is_nan(first) ? first : otherwise) | kF64.quiet_bit();
}

// Twice the result, rounded once. Just below the least normal number, that has one bit more.
template <Format Of, class Operation, class Real, class... Rest>
[[gnu::always_inline]] inline Real doubled(Operation operation, Real a, Rest... rest) {
  constexpr auto kIs = []<class Other>(Other) { return std::is_same_v<Operation, Other>; };
  if constexpr (Of == kF32 && kIs(kFma)) {
    return [&](Real b, Real c) { return operation(2 * a, b, 2 * c); }(rest...);
  } else if constexpr (Of == kF32 && (kIs(kMultiply) || kIs(kDivide))) {
    return operation(2 * a, rest...);
  } else if constexpr (Of == kF32 && kIs(kReciprocal)) {
    return 2 / a;
  } else {
    return 2 * operation(a, rest...);
  }
}

template <Format Of, class Operation, class... Bits>
[[gnu::always_inline]] inline auto calculate(Mode mode, Operation operation, Bits... sources) {
  const auto result = operation(widen<Of>(Of.flushed(mode.ftz, sources))...);
  if constexpr (Of == kF64) {
    // Of several NaNs a GPU takes the first source's last, except in a division.
    const auto nan = [](uint64_t a, auto... rest) {
      return std::is_same_v<const Operation, decltype(kDivide)> ? first_nan(a, rest...)
                                                                : first_nan(rest..., a);
    };
    return std::isnan(result) ? nan(sources...) : bits_of(result);
  } else {
    const uint32_t bits = narrow<Of>(result);
    if (!mode.ftz) return Of.clamped(mode, bits);
    const uint32_t twice =
        narrow<Of>(doubled<Of>(operation, widen<Of>(Of.flushed(true, sources))...));
    return Of.clamped(mode, Of.flushed_result(bits, twice));
  }
}

// Most opcodes have no modifier but their rounding, or only .ftz. Knowing that saves most of the
// work.
enum class Modifiers : uint8_t { none, ftz, any };

template <class Type, Modifiers Known, class Operation, class... Sources>
[[gnu::always_inline]] inline First<typename Type::Word> elementwise(Mode mode,
                                                                     Sources... sources) {
  if constexpr (Known != Modifiers::any) mode = Mode{.ftz = Known == Modifiers::ftz};
  const auto one = [mode](auto... bits) __attribute__((always_inline)) {
    return calculate<Type::kFormat>(mode, Operation{}, bits...);
  };
  return {Type::map(one, sources.bits...)};
}

// The function for one thread, with as many sources as the operation takes.
template <class Type, Modifiers Known = Modifiers::any, class Operation>
auto on(Operation) {
  using T = First<typename Type::Word>;
  if constexpr (std::is_invocable_v<Operation, float>) {
    return [](Mode m, T a) { return elementwise<Type, Known, Operation>(m, a); };
  } else if constexpr (std::is_invocable_v<Operation, float, float>) {
    return [](Mode m, T a, T b) { return elementwise<Type, Known, Operation>(m, a, b); };
  } else {
    return [](Mode m, T a, T b, T c) { return elementwise<Type, Known, Operation>(m, a, b, c); };
  }
}

template <class Operation>
void define_f32_and_f64(Table& table, const std::string& syntax, Operation operation) {
  table.define(syntax + ".f32", directed(on<Reals<kF32>, Modifiers::none>(operation)));
  table.define(syntax + ".ftz.f32", directed(on<Reals<kF32>, Modifiers::ftz>(operation)));
  table.define(syntax + ".f64", directed(on<Reals<kF64>, Modifiers::none>(operation)));
}

template <class Operation>
void define_basic(Table& table, const std::string& syntax, Operation operation) {
  define_f32_and_f64(table, syntax, operation);
  table.define(syntax + ".ftz?.sat.f32", directed(on<Reals<kF32>>(operation)));
}

template <int Count, class Operation>
void define_f16(Table& table, const std::string& syntax, const std::string& modifiers,
                Operation operation) {
  const std::string type = Count == 1 ? ".f16" : ".f16x2";
  table.define(syntax + type, vectorized(on<Reals<kF16, Count>, Modifiers::none>(operation)));
  table.define(syntax + modifiers + type, scalar(on<Reals<kF16, Count>>(operation)));
}

template <int Count>
void define_16_bits(Table& table) {
  define_f16<Count>(table, "add.rn?", ".ftz?.sat?", kAdd);
  define_f16<Count>(table, "sub.rn?", ".ftz?.sat?", kSubtract);
  define_f16<Count>(table, "mul.rn?", ".ftz?.sat?", kMultiply);
  define_f16<Count>(table, "fma.rn", ".ftz?.sat|relu?", kF16Fma);

  using Bf16 = Reals<kBf16, Count>;
  table.let("T", Count == 1 ? "bf16" : "bf16x2");
  table.define("add.rn?.T", vectorized(on<Bf16, Modifiers::none>(kAdd)));
  table.define("sub.rn?.T", vectorized(on<Bf16, Modifiers::none>(kSubtract)));
  table.define("mul.rn?.T", vectorized(on<Bf16, Modifiers::none>(kMultiply)));
  table.define("fma.rn.relu?.T", vectorized(on<Bf16>(kBf16Fma)));
}

// Every source but the last has 16 bits, and is widened first.
template <Format Short>
void define_mixed(Table& table, const std::string& type) {
  using Wide = First<uint32_t>;
  using Narrow = Last<uint32_t>;
  static constexpr auto kWiden = [](Narrow x) {
    // While the CPU rounds down, widening would turn +0 into -0.
    const uint32_t magnitude = kF32.magnitude(bits_of(widen<Short>(x.bits & 0xffffU)));
    return Wide{magnitude | (x.bits & 0x8000U) << 16};
  };
  table.define("add.rnd?.sat?.f32." + type, directed([](Mode m, Narrow a, Wide c) {
                 return on<Reals<kF32>>(kAdd)(m, kWiden(a), c);
               }));
  table.define("sub.rnd?.sat?.f32." + type, directed([](Mode m, Narrow a, Wide c) {
                 return on<Reals<kF32>>(kSubtract)(m, kWiden(a), c);
               }));
  table.define("fma.rnd.sat?.f32." + type, directed([](Mode m, Narrow a, Narrow b, Wide c) {
                 return on<Reals<kF32>>(kFma)(m, kWiden(a), kWiden(b), c);
               }));
}

}  // namespace

void define_reals(Table& table) {
  define_basic(table, "add.rnd?", kAdd);
  define_basic(table, "sub.rnd?", kSubtract);
  define_basic(table, "mul.rnd?", kMultiply);
  define_basic(table, "fma|mad.rnd", kFma);
  define_f32_and_f64(table, "div.rnd", kDivide);
  define_f32_and_f64(table, "rcp.rnd", kReciprocal);
  define_f32_and_f64(table, "sqrt.rnd", kRoot);
  // An H200 flushes nothing here, though the manual says that it does.
  table.define("rcp.rnd.ftz.f64", directed(on<Reals<kF64>, Modifiers::none>(kReciprocal)));
  define_16_bits<1>(table);
  define_16_bits<2>(table);
  define_mixed<kF16>(table, "f16");
  define_mixed<kBf16>(table, "bf16");
  table.define("add.rnd?.ftz?.f32x2", directed(on<Reals<kF32, 2>>(kAdd)));
  table.define("sub.rnd?.ftz?.f32x2", directed(on<Reals<kF32, 2>>(kSubtract)));
  table.define("mul.rnd?.ftz?.f32x2", directed(on<Reals<kF32, 2>>(kMultiply)));
  table.define("fma.rnd.ftz?.f32x2", directed(on<Reals<kF32, 2>>(kFma)));
}

}  // namespace tensorvet::gpu::arithmetic
