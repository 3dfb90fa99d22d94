// Correctly rounded arithmetic in every floating-point format.

#include <cmath>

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

template <Format Of, class Operation, class... Bits>
[[gnu::always_inline]] inline auto calculate(Mode mode, Operation operation, Bits... sources) {
  const auto result = operation(widen<Of>(Of.flushed(mode.ftz, sources))...);
  if constexpr (Of == kF64) {
    return std::isnan(result) ? first_nan(sources...) : bits_of(result);
  } else {
    return Of.clamped(mode, Of.flushed(mode.ftz, narrow<Of>(result)));
  }
}

template <class Type, class Operation, class... Sources>
[[gnu::always_inline]] inline First<typename Type::Word> elementwise(Mode mode,
                                                                     Sources... sources) {
  const auto one = [mode](auto... bits) __attribute__((always_inline)) {
    return calculate<Type::kFormat>(mode, Operation{}, bits...);
  };
  return {Type::map(one, sources.bits...)};
}

// The function for one thread, with as many sources as the operation takes. Most opcodes have no
// modifier, and are spared the work of applying them.
template <class Type, bool HasModifiers = true, class Operation>
auto on(Operation) {
  using T = First<typename Type::Word>;
  if constexpr (std::is_invocable_v<Operation, float>) {
    return [](Mode m, T a) { return elementwise<Type, Operation>(HasModifiers ? m : Mode{}, a); };
  } else if constexpr (std::is_invocable_v<Operation, float, float>) {
    return [](Mode m, T a, T b) {
      return elementwise<Type, Operation>(HasModifiers ? m : Mode{}, a, b);
    };
  } else {
    return [](Mode m, T a, T b, T c) {
      return elementwise<Type, Operation>(HasModifiers ? m : Mode{}, a, b, c);
    };
  }
}

void define_f32(Table& table) {
  using F32 = Reals<kF32>;
  table.define("add.rn?.f32", vectorized(on<F32, false>(kAdd)));
  table.define("sub.rn?.f32", vectorized(on<F32, false>(kSubtract)));
  table.define("mul.rn?.f32", vectorized(on<F32, false>(kMultiply)));
  table.define("fma|mad.rn.f32", vectorized(on<F32, false>(kFma)));
  table.define("add.rnd?.ftz?.sat?.f32", directed(on<F32>(kAdd)));
  table.define("sub.rnd?.ftz?.sat?.f32", directed(on<F32>(kSubtract)));
  table.define("mul.rnd?.ftz?.sat?.f32", directed(on<F32>(kMultiply)));
  table.define("fma|mad.rnd.ftz?.sat?.f32", directed(on<F32>(kFma)));
  table.define("div.rnd.ftz?.f32", directed(on<F32>(kDivide)));
  table.define("rcp.rnd.ftz?.f32", directed(on<F32>(kReciprocal)));
  table.define("sqrt.rnd.ftz?.f32", directed(on<F32>(kRoot)));
}

void define_f32x2(Table& table) {
  using F32x2 = Reals<kF32, 2>;
  table.define("add.rnd?.ftz?.f32x2", directed(on<F32x2>(kAdd)));
  table.define("sub.rnd?.ftz?.f32x2", directed(on<F32x2>(kSubtract)));
  table.define("mul.rnd?.ftz?.f32x2", directed(on<F32x2>(kMultiply)));
  table.define("fma.rnd.ftz?.f32x2", directed(on<F32x2>(kFma)));
}

void define_f64(Table& table) {
  using F64 = Reals<kF64>;
  table.define("add.rnd?.f64", directed(on<F64, false>(kAdd)));
  table.define("sub.rnd?.f64", directed(on<F64, false>(kSubtract)));
  table.define("mul.rnd?.f64", directed(on<F64, false>(kMultiply)));
  table.define("fma|mad.rnd.f64", directed(on<F64, false>(kFma)));
  table.define("div.rnd.f64", directed(on<F64, false>(kDivide)));
  table.define("rcp.rnd.f64", directed(on<F64, false>(kReciprocal)));
  table.define("sqrt.rnd.f64", directed(on<F64, false>(kRoot)));
}

template <int Count>
void define_f16(Table& table, std::string_view type) {
  using F16 = Reals<kF16, Count>;
  table.let("T", type);
  table.define("add.rn?.ftz?.sat?.T", vectorized(on<F16>(kAdd)));
  table.define("sub.rn?.ftz?.sat?.T", vectorized(on<F16>(kSubtract)));
  table.define("mul.rn?.ftz?.sat?.T", vectorized(on<F16>(kMultiply)));
  table.define("fma.rn.ftz?.sat|relu?.T", vectorized(on<F16>(kF16Fma)));
}

template <int Count>
void define_bf16(Table& table, std::string_view type) {
  using Bf16 = Reals<kBf16, Count>;
  table.let("T", type);
  table.define("add.rn?.T", vectorized(on<Bf16, false>(kAdd)));
  table.define("sub.rn?.T", vectorized(on<Bf16, false>(kSubtract)));
  table.define("mul.rn?.T", vectorized(on<Bf16, false>(kMultiply)));
  table.define("fma.rn.relu?.T", vectorized(on<Bf16>(kBf16Fma)));
}

}  // namespace

void define_reals(Table& table) {
  define_f32(table);
  define_f64(table);
  define_f16<1>(table, "f16");
  define_f16<2>(table, "f16x2");
  define_bf16<1>(table, "bf16");
  define_bf16<2>(table, "bf16x2");
  define_f32x2(table);
}

}  // namespace tensorvet::gpu::arithmetic
