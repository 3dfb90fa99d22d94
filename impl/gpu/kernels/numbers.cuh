#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <type_traits>

#include "gpu/kernels/launchers.cuh"

// Elements to numbers and back, and the arithmetic that floats and integers have in common.

namespace tensorvet::cuda {

// An element's bit pattern, in the low bytes.
using Bits = uint64_t;

__device__ inline bool holds_floats(const View& view) {
  return view.encoding <= Encoding::bfloat16;
}

// float serves the three types that it holds exactly, int64_t the integers, and double any.
template <class T>
__device__ T decode(const View& view, Bits bits) {
  if constexpr (std::is_same_v<T, float>) {
    if (view.encoding == Encoding::float32) return __uint_as_float(bits);
    return view.encoding == Encoding::float16 ? __half2float(__ushort_as_half(bits))
                                              : __bfloat162float(__ushort_as_bfloat16(bits));
  } else if constexpr (std::is_same_v<T, int64_t>) {
    const int spare = 64 - 8 * view.width;
    const auto high = bits << spare;
    return view.encoding == Encoding::signed_integer ? static_cast<int64_t>(high) >> spare
                                                     : static_cast<int64_t>(high >> spare);
  } else {
    if (view.encoding == Encoding::float64) return __longlong_as_double(bits);
    if (holds_floats(view)) return decode<float>(view, bits);
    return view.encoding == Encoding::signed_integer
               ? static_cast<double>(decode<int64_t>(view, bits))
               : static_cast<double>(bits);
  }
}

// Toward zero, and to the nearer limit beyond the range. NaN gives 0.
__device__ inline int64_t to_integer(double x) { return isnan(x) ? 0 : __double2ll_rz(x); }

__device__ inline Bits encode(const View& /*view*/, int64_t x) { return x; }

__device__ inline Bits encode(const View& view, float x) {
  switch (view.encoding) {
    case Encoding::float32: return __float_as_uint(x);
    case Encoding::float16: return __half_as_ushort(__float2half_rn(x));
    case Encoding::bfloat16: return __bfloat16_as_ushort(__float2bfloat16_rn(x));
    default: return x != 0;
  }
}

__device__ inline Bits encode(const View& view, double x) {
  const uint64_t ones = ~uint64_t{0} >> (64 - 8 * view.width);
  const auto highest = static_cast<int64_t>(ones >> 1);
  switch (view.encoding) {
    case Encoding::float64: return __double_as_longlong(x);
    case Encoding::signed_integer: return max(min(to_integer(x), highest), -highest - 1);
    case Encoding::unsigned_integer:
      return isnan(x) ? 0 : min(static_cast<uint64_t>(__double2ull_rz(x)), ones);
    case Encoding::boolean: return x != 0;
    default: return encode(view, static_cast<float>(x));
  }
}

// Integers are computed unsigned, where overflow wraps and is not undefined.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
__device__ T plus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
__device__ T times(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <class T>
__device__ T negated(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

template <class T>
__device__ bool is_nan(T x) {
  if constexpr (std::is_integral_v<T>) {
    return false;
  } else {
    return isnan(x);
  }
}

template <class T>
__device__ T magnitude(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x < 0 ? negated(x) : x;
  } else {
    return fabs(x);
  }
}

// Unlike fmax and fmin, these keep a NaN.
template <class T>
__device__ T larger(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}

template <class T>
__device__ T smaller(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}

template <class T>
__device__ T folded(Fold fold, T a, T b) {
  switch (fold) {
    case Fold::sum: return plus(a, b);
    case Fold::product: return times(a, b);
    case Fold::max: return larger(a, b);
    default: return smaller(a, b);
  }
}

}  // namespace tensorvet::cuda
