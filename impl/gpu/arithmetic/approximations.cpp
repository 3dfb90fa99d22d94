// The approximate instructions. Each has the manual's domain, special values and flushing, and an
// error within the manual's. The last bits are not the hardware's.

#include <cmath>
#include <numbers>

#include "gpu/arithmetic/format.hpp"
#include "gpu/arithmetic/table.hpp"

namespace tensorvet::gpu::arithmetic {
namespace {

float result_of(Mode mode, float x) { return real_of(kF32.flushed(mode.ftz, narrow<kF32>(x))); }

// The reciprocal of a divisor above 2^126 is subnormal, and is lost even without .ftz.
float fast_quotient(float a, float b) {
  const float scale = std::abs(b) < 0x1p-126F ? 0x1p24F : 1;
  return (a * scale) * flushed(true, 1 / (b * scale));
}

// The hardware counts an angle in turns, as a float, so its error grows with the angle.
double reduced_angle(float radians) {
  constexpr auto kTurnsPerRadian = static_cast<float>(std::numbers::inv_pi / 2);
  const double exact = double{flushed(true, radians)} * kTurnsPerRadian;
  const double turns =
      real_of(bits_of(exact) & ~uint64_t{0} << (kF64.fraction_bits - kF32.fraction_bits));
  return std::copysign(turns - std::trunc(turns), turns) * 2 * std::numbers::pi;
}

// Every exponential comes down to this, so it is written to vectorize: Taylor's series for the
// fraction, times the whole power in two factors, which can reach the subnormals.
[[gnu::always_inline]] inline float power_of_two(float a) {
  const float x = a > -160 ? (a < 130 ? a : 130) : -160;
  const float whole = std::nearbyint(x);
  const float t = (x - whole) * std::numbers::ln2_v<float>;
  const float tail = 1.F / 24 + t * (1.F / 120 + t * (1.F / 720 + t * (1.F / 5040)));
  const float series = 1 + (t + t * t * (1.F / 2 + t * (1.F / 6 + t * tail)));
  const auto power = [](int n) {
    return real_of(static_cast<uint32_t>(n + kF32.bias()) << kF32.fraction_bits);
  };
  const auto n = static_cast<int>(whole);
  return std::isnan(a) ? a : series * power(n / 2) * power(n - n / 2);
}

template <class Function>
auto on_f32(Function) {
  return [](Mode m, float a) { return result_of(m, Function{}(flushed(m.ftz, a))); };
}

template <class Type, class Function>
Meaning on_halves(Function) {
  return scalar([](Mode m, First<uint32_t> a) -> First<uint32_t> {
    static constexpr Format kOf = Type::kFormat;
    const auto one = [m](uint32_t x) {
      return kOf.flushed(m.ftz, narrow<kOf>(Function{}(widen<kOf>(kOf.flushed(m.ftz, x)))));
    };
    return {Type::map(one, a.bits)};
  });
}

// These see and give only the upper word of a double.
template <class Function>
Meaning on_upper_word(Function) {
  return vectorized([](double a) {
    constexpr uint64_t kUpper = ~uint64_t{0} << 32;
    const double result = Function{}(real_of(kF64.flushed(true, bits_of(a) & kUpper)));
    return real_of((std::isnan(result) ? kF64.nan() : kF64.flushed(true, bits_of(result))) &
                   kUpper);
  });
}

}  // namespace

void define_approximations(Table& table) {
  const auto reciprocal = [](auto a) { return 1 / a; };
  const auto reciprocal_root = [](double a) { return 1 / std::sqrt(a); };
  const auto exponential = [](float a) { return power_of_two(a); };
  const auto hyperbolic_tangent = [](float a) { return std::tanh(a); };

  table.define("div.approx.ftz?.f32", vectorized([](Mode m, float a, float b) {
                 return result_of(m, fast_quotient(flushed(m.ftz, a), flushed(m.ftz, b)));
               }));
  table.define("div.full.ftz?.f32", vectorized([](Mode m, float a, float b) {
                 return result_of(m, flushed(m.ftz, a) / flushed(m.ftz, b));
               }));
  table.define("rcp.approx.ftz?.f32", vectorized(on_f32(reciprocal)));
  table.define("sqrt.approx.ftz?.f32", vectorized(on_f32([](float a) { return std::sqrt(a); })));
  table.define("rsqrt.approx.ftz?.f32", vectorized(on_f32(reciprocal_root)));
  table.define("sin.approx.ftz?.f32",
               scalar(on_f32([](float a) { return std::sin(reduced_angle(a)); })));
  table.define("cos.approx.ftz?.f32",
               scalar(on_f32([](float a) { return std::cos(reduced_angle(a)); })));
  table.define("lg2.approx.ftz?.f32", scalar(on_f32([](float a) { return std::log2(a); })));
  table.define("ex2.approx.ftz?.f32", vectorized(on_f32(exponential)));
  table.define("tanh.approx.f32", scalar(on_f32(hyperbolic_tangent)));

  table.define("ex2.approx.f16", on_halves<Reals<kF16>>(exponential));
  table.define("ex2.approx.f16x2", on_halves<Reals<kF16, 2>>(exponential));
  table.define("ex2.approx.ftz.bf16", on_halves<Reals<kBf16>>(exponential));
  table.define("ex2.approx.ftz.bf16x2", on_halves<Reals<kBf16, 2>>(exponential));
  table.define("tanh.approx.f16", on_halves<Reals<kF16>>(hyperbolic_tangent));
  table.define("tanh.approx.f16x2", on_halves<Reals<kF16, 2>>(hyperbolic_tangent));
  table.define("tanh.approx.bf16", on_halves<Reals<kBf16>>(hyperbolic_tangent));
  table.define("tanh.approx.bf16x2", on_halves<Reals<kBf16, 2>>(hyperbolic_tangent));

  table.define("rcp.approx.ftz.f64", on_upper_word(reciprocal));
  table.define("rsqrt.approx.ftz.f64", on_upper_word(reciprocal_root));
  table.define("rsqrt.approx.f64", scalar([](double a) { return 1 / std::sqrt(a); }));
}

}  // namespace tensorvet::gpu::arithmetic
