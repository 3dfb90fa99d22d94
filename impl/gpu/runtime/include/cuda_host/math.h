#pragma once

// What CUDA adds to the C library's mathematics. The fast forms are the accurate ones here.

#include <cuda_host/language.h>
#include <math.h>

#include <cstring>
#include <limits>
#include <type_traits>

// NOLINTBEGIN(*-identifier*, *-enum-size, *-macro-parentheses): the names are CUDA's.

// glibc declares these names for its own use.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf

inline namespace tensorvet_cuda_host {

#define TENSORVET_EXTREMES(Result, A, B)                            \
  constexpr Result min(A a, B b) {                                  \
    return static_cast<Result>(b) < static_cast<Result>(a) ? b : a; \
  }                                                                 \
  constexpr Result max(A a, B b) { return static_cast<Result>(a) < static_cast<Result>(b) ? b : a; }
#define TENSORVET_INTEGER_EXTREMES(T)           \
  TENSORVET_EXTREMES(T, T, T)                   \
  TENSORVET_EXTREMES(unsigned T, unsigned T, T) \
  TENSORVET_EXTREMES(unsigned T, T, unsigned T) \
  TENSORVET_EXTREMES(unsigned T, unsigned T, unsigned T)
TENSORVET_INTEGER_EXTREMES(int)
TENSORVET_INTEGER_EXTREMES(long)
TENSORVET_INTEGER_EXTREMES(long long)
#undef TENSORVET_INTEGER_EXTREMES
#undef TENSORVET_EXTREMES

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline double min(float a, double b) { return fmin(a, b); }
inline double max(float a, double b) { return fmax(a, b); }
inline double min(double a, float b) { return fmin(a, b); }
inline double max(double a, float b) { return fmax(a, b); }

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline double rcbrt(double x) { return 1 / cbrt(x); }
inline double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
inline float rsqrtf(float x) { return static_cast<float>(rsqrt(double{x})); }
inline float rcbrtf(float x) { return static_cast<float>(rcbrt(double{x})); }
inline float normcdff(float x) { return static_cast<float>(normcdf(double{x})); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline float fdividef(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

#define TENSORVET_ROUNDED(letter, T)                      \
  inline T __##letter##add_rn(T a, T b) { return a + b; } \
  inline T __##letter##sub_rn(T a, T b) { return a - b; } \
  inline T __##letter##mul_rn(T a, T b) { return a * b; } \
  inline T __##letter##div_rn(T a, T b) { return a / b; } \
  inline T __##letter##rcp_rn(T x) { return 1 / x; }      \
  inline T __##letter##sqrt_rn(T x) { return sqrt(x); }
TENSORVET_ROUNDED(f, float)
TENSORVET_ROUNDED(d, double)
#undef TENSORVET_ROUNDED

namespace machine {

template <class Integer, class Real>
Integer saturated(Real whole) {
  using Limits = std::numeric_limits<Integer>;
  // NaN gives zero only from a float to 32 bits, and otherwise the top bit alone.
  if (isnan(whole))
    return sizeof(Real) + sizeof(Integer) == 8
               ? 0
               : static_cast<Integer>(uint64_t{1} << (8 * sizeof(Integer) - 1));
  if (whole <= static_cast<double>(Limits::min())) return Limits::min();
  return whole >= static_cast<double>(Limits::max()) ? Limits::max() : static_cast<Integer>(whole);
}

}  // namespace machine

#define TENSORVET_CONVERSIONS(real, name, T)                                          \
  inline T __##real##2##name##_rn(real x) { return machine::saturated<T>(rint(x)); }  \
  inline T __##real##2##name##_rz(real x) { return machine::saturated<T>(trunc(x)); } \
  inline T __##real##2##name##_rd(real x) { return machine::saturated<T>(floor(x)); } \
  inline T __##real##2##name##_ru(real x) { return machine::saturated<T>(ceil(x)); }  \
  inline real __##name##2##real##_rn(T x) { return static_cast<real>(x); }
TENSORVET_CONVERSIONS(float, int, int)
TENSORVET_CONVERSIONS(float, uint, unsigned)
TENSORVET_CONVERSIONS(float, ll, long long)
TENSORVET_CONVERSIONS(float, ull, unsigned long long)
TENSORVET_CONVERSIONS(double, int, int)
TENSORVET_CONVERSIONS(double, uint, unsigned)
TENSORVET_CONVERSIONS(double, ll, long long)
TENSORVET_CONVERSIONS(double, ull, unsigned long long)
#undef TENSORVET_CONVERSIONS

inline float __double2float_rn(double x) { return static_cast<float>(x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
inline unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mul24(int a, int b) {
  const auto low = [](unsigned x) { return int64_t{static_cast<int>(x << 8) >> 8}; };
  return static_cast<int>(low(a) * low(b));
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  unsigned result = 0;
  for (int k = 0; k < 4; ++k) result |= (bytes >> 8 * (selectors >> 4 * k & 7) & 0xff) << 8 * k;
  return result;
}

inline int __dp4a(int a, int b, int sum) {
  for (int k = 0; k < 32; k += 8) sum += static_cast<int8_t>(a >> k) * static_cast<int8_t>(b >> k);
  return sum;
}

inline int __mulhi(int a, int b) { return static_cast<int>(int64_t{a} * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<__uint128_t>(a) * b >> 64;
}

}  // namespace tensorvet_cuda_host

// NOLINTEND(*-identifier*, *-enum-size, *-macro-parentheses)
