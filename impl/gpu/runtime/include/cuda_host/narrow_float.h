#pragma once

// What the two 16-bit float types share. Each operation is done in double and rounded once.

#include <cuda_runtime.h>

// NOLINTBEGIN(*-identifier*, *-enum-size, *-macro-parentheses): the names are CUDA's.

inline namespace tensorvet_cuda_host {
namespace machine {

// `Format` has decode(bits) and encode(double).
template <class Format>
struct Narrow {
  Narrow() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  TENSORVET_INTRINSIC Narrow(T value) : bits(Format::encode(static_cast<double>(value))) {}
  template <class Other>
  TENSORVET_INTRINSIC explicit Narrow(Narrow<Other> other) : Narrow(float{other}) {}
  TENSORVET_INTRINSIC operator float() const { return Format::decode(bits); }

  // Templates, so that it stays trivially copyable.
  template <class = void>
  TENSORVET_INTRINSIC Narrow(const volatile Narrow& other) : bits(other.bits) {}
  template <class = void>
  TENSORVET_INTRINSIC void operator=(Narrow other) volatile {
    bits = other.bits;
  }

  static TENSORVET_INTRINSIC Narrow from_bits(unsigned short pattern) {
    return from_word<Narrow>(pattern);
  }

  unsigned short bits;
};

template <class T>
struct alignas(4) NarrowPair {
  NarrowPair() = default;
  TENSORVET_INTRINSIC NarrowPair(T low, T high) : x(low), y(high) {}

  T x, y;
};

}  // namespace machine

#define TENSORVET_NARROW_BINARY(T, sign, name)                                                    \
  TENSORVET_INTRINSIC T operator sign(T a, T b) {                                                 \
    return double {                                                                               \
      float { a }                                                                                 \
    }                                                                                             \
    sign float{b};                                                                                \
  }                                                                                               \
  TENSORVET_INTRINSIC T##2 operator sign(T##2 a, T##2 b) { return {a.x sign b.x, a.y sign b.y}; } \
  TENSORVET_INTRINSIC T& operator sign##=(T & a, T b) { return a = a sign b; }                    \
  TENSORVET_INTRINSIC T##2 & operator sign##=(T##2 & a, T##2 b) { return a = a sign b; }          \
  TENSORVET_INTRINSIC T __h##name##_rn(T a, T b) { return a sign b; }                             \
  TENSORVET_INTRINSIC T __h##name(T a, T b) { return a sign b; }                                  \
  TENSORVET_INTRINSIC T##2 __h##name##2(T##2 a, T##2 b) { return a sign b; }

#define TENSORVET_NARROW_COMPARISON(T, sign, name)                   \
  TENSORVET_INTRINSIC T##2 __h##name##2(T##2 a, T##2 b) {            \
    return {float{a.x} sign float{b.x}, float{a.y} sign float{b.y}}; \
  }                                                                  \
  TENSORVET_INTRINSIC bool __h##name(T a, T b) { return float{a} sign float{b}; }

#define TENSORVET_NARROW_FUNCTION(T, name)                              \
  TENSORVET_INTRINSIC T h##name(T a) { return name(double{float{a}}); } \
  TENSORVET_INTRINSIC T##2 h2##name(T##2 a) { return {h##name(a.x), h##name(a.y)}; }

// `word` is the type as CUDA's function names spell it.
#define TENSORVET_NARROW(T, word)                                                                \
  TENSORVET_INTRINSIC T __float2##word(float a) { return a; }                                    \
  TENSORVET_INTRINSIC T __float2##word##_rn(float a) { return a; }                               \
  TENSORVET_INTRINSIC T __double2##word(double a) { return a; }                                  \
  TENSORVET_INTRINSIC T __int2##word##_rn(int a) { return a; }                                   \
  TENSORVET_INTRINSIC float __##word##2float(T a) { return a; }                                  \
  TENSORVET_INTRINSIC int __##word##2int_rn(T a) { return __float2int_rn(a); }                   \
  TENSORVET_INTRINSIC int __##word##2int_rz(T a) { return __float2int_rz(a); }                   \
  TENSORVET_INTRINSIC unsigned short __##word##_as_ushort(T a) { return a.bits; }                \
  TENSORVET_INTRINSIC short __##word##_as_short(T a) { return static_cast<short>(a.bits); }      \
  TENSORVET_INTRINSIC T __ushort_as_##word(unsigned short a) { return T::from_bits(a); }         \
  TENSORVET_INTRINSIC T __short_as_##word(short a) { return T::from_bits(a); }                   \
  TENSORVET_INTRINSIC T##2 make_##word##2(T a, T b) { return {a, b}; }                           \
  TENSORVET_INTRINSIC T##2 __halves2##word##2(T a, T b) { return {a, b}; }                       \
  TENSORVET_INTRINSIC T##2 __##word##2##word##2(T a) { return {a, a}; }                          \
  TENSORVET_INTRINSIC T##2 __float2##word##2_rn(float a) { return {a, a}; }                      \
  TENSORVET_INTRINSIC T##2 __floats2##word##2_rn(float a, float b) { return {a, b}; }            \
  TENSORVET_INTRINSIC T##2 __float22##word##2_rn(float2 a) { return {a.x, a.y}; }                \
  TENSORVET_INTRINSIC float2 __##word##22float2(T##2 a) { return {a.x, a.y}; }                   \
  TENSORVET_INTRINSIC T __low2##word(T##2 a) { return a.x; }                                     \
  TENSORVET_INTRINSIC T __high2##word(T##2 a) { return a.y; }                                    \
  TENSORVET_INTRINSIC float __low2float(T##2 a) { return a.x; }                                  \
  TENSORVET_INTRINSIC float __high2float(T##2 a) { return a.y; }                                 \
  TENSORVET_NARROW_BINARY(T, +, add)                                                             \
  TENSORVET_NARROW_BINARY(T, -, sub)                                                             \
  TENSORVET_NARROW_BINARY(T, *, mul)                                                             \
  TENSORVET_NARROW_BINARY(T, /, div)                                                             \
  TENSORVET_INTRINSIC T##2 __h2div(T##2 a, T##2 b) { return a / b; }                             \
  TENSORVET_INTRINSIC T operator-(T a) { return -float{a}; }                                     \
  TENSORVET_INTRINSIC T __hneg(T a) { return -a; }                                               \
  TENSORVET_INTRINSIC T __habs(T a) { return fabsf(a); }                                         \
  TENSORVET_INTRINSIC T __hmax(T a, T b) { return fmaxf(a, b); }                                 \
  TENSORVET_INTRINSIC T __hmin(T a, T b) { return fminf(a, b); }                                 \
  TENSORVET_INTRINSIC T __hmax_nan(T a, T b) { return isnan(float{a}) || a > b ? a : b; }        \
  TENSORVET_INTRINSIC T __hmin_nan(T a, T b) { return isnan(float{a}) || a < b ? a : b; }        \
  TENSORVET_INTRINSIC T __hfma(T a, T b, T c) { return double{float{a}} * float{b} + float{c}; } \
  TENSORVET_INTRINSIC T##2 __hneg2(T##2 a) { return {-a.x, -a.y}; }                              \
  TENSORVET_INTRINSIC T##2 __habs2(T##2 a) { return {__habs(a.x), __habs(a.y)}; }                \
  TENSORVET_INTRINSIC T##2 __hmax2(T##2 a, T##2 b) {                                             \
    return {__hmax(a.x, b.x), __hmax(a.y, b.y)};                                                 \
  }                                                                                              \
  TENSORVET_INTRINSIC T##2 __hmin2(T##2 a, T##2 b) {                                             \
    return {__hmin(a.x, b.x), __hmin(a.y, b.y)};                                                 \
  }                                                                                              \
  TENSORVET_INTRINSIC T##2 __hfma2(T##2 a, T##2 b, T##2 c) {                                     \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};                                       \
  }                                                                                              \
  TENSORVET_INTRINSIC bool __hisnan(T a) { return isnan(float{a}); }                             \
  TENSORVET_INTRINSIC int __hisinf(T a) { return !isinf(float{a}) ? 0 : float{a} < 0 ? -1 : 1; } \
  TENSORVET_INTRINSIC bool __hne(T a, T b) { return islessgreater(float{a}, float{b}); }         \
  TENSORVET_NARROW_COMPARISON(T, ==, eq)                                                         \
  TENSORVET_NARROW_COMPARISON(T, <, lt)                                                          \
  TENSORVET_NARROW_COMPARISON(T, <=, le)                                                         \
  TENSORVET_NARROW_COMPARISON(T, >, gt)                                                          \
  TENSORVET_NARROW_COMPARISON(T, >=, ge)                                                         \
  TENSORVET_INTRINSIC T hrcp(T a) { return T{1} / a; }                                           \
  TENSORVET_INTRINSIC T##2 h2rcp(T##2 a) { return {hrcp(a.x), hrcp(a.y)}; }                      \
  TENSORVET_INTRINSIC T##2 operator-(T##2 a) { return __hneg2(a); }                              \
  TENSORVET_INTRINSIC T##2 __low2##word##2(T##2 a) { return {a.x, a.x}; }                        \
  TENSORVET_INTRINSIC T##2 __high2##word##2(T##2 a) { return {a.y, a.y}; }                       \
  TENSORVET_INTRINSIC T##2 __lows2##word##2(T##2 a, T##2 b) { return {a.x, b.x}; }               \
  TENSORVET_INTRINSIC T##2 __highs2##word##2(T##2 a, T##2 b) { return {a.y, b.y}; }              \
  TENSORVET_INTRINSIC T##2 __lowhigh2highlow(T##2 a) { return {a.y, a.x}; }                      \
  TENSORVET_INTRINSIC unsigned __##word##2uint_rn(T a) { return __float2uint_rn(a); }            \
  TENSORVET_INTRINSIC T __hfma_relu(T a, T b, T c) { return __hmax_nan(__hfma(a, b, c), T{0}); } \
  TENSORVET_INTRINSIC T __float2##word##_rz(float a) {                                           \
    const T near = a;                                                                            \
    return fabsf(near) > fabsf(a) ? T::from_bits(near.bits - 1) : near;                          \
  }                                                                                              \
  TENSORVET_NARROW_FUNCTION(T, exp)                                                              \
  TENSORVET_NARROW_FUNCTION(T, exp2)                                                             \
  TENSORVET_NARROW_FUNCTION(T, log)                                                              \
  TENSORVET_NARROW_FUNCTION(T, log2)                                                             \
  TENSORVET_NARROW_FUNCTION(T, sqrt)                                                             \
  TENSORVET_NARROW_FUNCTION(T, rsqrt)                                                            \
  TENSORVET_NARROW_FUNCTION(T, sin)                                                              \
  TENSORVET_NARROW_FUNCTION(T, cos)                                                              \
  TENSORVET_NARROW_FUNCTION(T, tanh)                                                             \
  TENSORVET_NARROW_FUNCTION(T, floor)                                                            \
  TENSORVET_NARROW_FUNCTION(T, ceil)                                                             \
  TENSORVET_NARROW_FUNCTION(T, trunc)                                                            \
  TENSORVET_NARROW_FUNCTION(T, rint)                                                             \
  TENSORVET_ATOMIC_AS(atomicAdd, atomic_update, T, old + value)                                  \
  TENSORVET_ATOMIC_AS(atomicAdd, atomic_update, T##2, old + value)

}  // namespace tensorvet_cuda_host

// NOLINTEND(*-identifier*, *-enum-size, *-macro-parentheses)
