// torch's dtypes, and the macros that dispatch on them.

#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <limits>
#include <type_traits>

#include <tensorvet_torch/messages.hpp>

#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__
#define C10_UNLIKELY(condition) (condition)
#define C10_LIKELY(condition) (condition)
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define CUDA_KERNEL_ASSERT(condition) assert(condition)

#define TORCH_CHECK(condition, ...) \
  if (!(condition))                 \
  throw ::c10::Error(               \
      ::tensorvet_torch::first_of(::c10::str(__VA_ARGS__), "Expected " #condition " to be true"))
#define TORCH_CHECK_VALUE TORCH_CHECK
#define TORCH_CHECK_TYPE TORCH_CHECK
#define TORCH_CHECK_INDEX TORCH_CHECK
#define TORCH_CHECK_NOT_IMPLEMENTED TORCH_CHECK
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define TORCH_CHECK_EQ(a, b) TORCH_CHECK((a) == (b))
#define TORCH_CHECK_NE(a, b) TORCH_CHECK((a) != (b))
#define TORCH_CHECK_LE(a, b) TORCH_CHECK((a) <= (b))
#define TORCH_CHECK_LT(a, b) TORCH_CHECK((a) < (b))
#define TORCH_CHECK_GE(a, b) TORCH_CHECK((a) >= (b))
#define TORCH_CHECK_GT(a, b) TORCH_CHECK((a) > (b))
#define AT_ERROR(...) throw ::c10::Error(::c10::str(__VA_ARGS__))
#define TORCH_WARN(...) std::fprintf(stderr, "%s\n", ::c10::str(__VA_ARGS__).c_str())
#define TORCH_WARN_ONCE TORCH_WARN

namespace tensorvet_torch {

inline std::string first_of(const std::string& text, const char* otherwise) {
  return text.empty() ? otherwise : text;
}

struct FromBits {};

// It computes in float, and rounds each result, as torch's does.
template <class Native>
struct alignas(2) ShortFloat {
  using from_bits_t = FromBits;
  static constexpr C10_HOST_DEVICE FromBits from_bits() { return {}; }

  ShortFloat() = default;
  constexpr C10_HOST_DEVICE ShortFloat(unsigned short bits, FromBits) : x(bits) {}
  C10_HOST_DEVICE ShortFloat(const Native& value)
      : x(reinterpret_cast<const unsigned short&>(value)) {}
  C10_HOST_DEVICE ShortFloat(float value) : ShortFloat(rounded(value)) {}

  C10_HOST_DEVICE operator Native() const { return reinterpret_cast<const Native&>(x); }
  C10_HOST_DEVICE operator float() const {
    if constexpr (std::is_same_v<Native, __half>) {
      return __half2float(reinterpret_cast<const Native&>(x));
    } else {
      return __bfloat162float(reinterpret_cast<const Native&>(x));
    }
  }

  friend C10_HOST_DEVICE ShortFloat operator-(const ShortFloat& a) { return -float(a); }

// Beside an integer the result is short, and beside a wider float it is that.
#define TENSORVET_ARITHMETIC(op)                                                            \
  friend C10_HOST_DEVICE ShortFloat operator op(const ShortFloat& a, const ShortFloat& b) { \
    return float(a) op float(b);                                                            \
  }                                                                                         \
  template <class Other, class = std::enable_if_t<std::is_arithmetic_v<Other>>>             \
  friend C10_HOST_DEVICE auto operator op(const ShortFloat& a, Other b) {                   \
    using Result = std::conditional_t<std::is_integral_v<Other>, ShortFloat, Other>;        \
    return Result(float(a) op widened(Result(b)));                                          \
  }                                                                                         \
  template <class Other, class = std::enable_if_t<std::is_arithmetic_v<Other>>>             \
  friend C10_HOST_DEVICE auto operator op(Other a, const ShortFloat& b) {                   \
    using Result = std::conditional_t<std::is_integral_v<Other>, ShortFloat, Other>;        \
    return Result(widened(Result(a)) op float(b));                                          \
  }                                                                                         \
  friend C10_HOST_DEVICE ShortFloat& operator op##=(ShortFloat & a, const ShortFloat & b) { \
    return a = a op b;                                                                      \
  }                                                                                         \
  friend C10_HOST_DEVICE float& operator op##=(float& a, const ShortFloat & b) {            \
    return a op## = float(b);                                                               \
  }
  TENSORVET_ARITHMETIC(+)
  TENSORVET_ARITHMETIC(-)
  TENSORVET_ARITHMETIC(*)
  TENSORVET_ARITHMETIC(/)
#undef TENSORVET_ARITHMETIC

  unsigned short x;

 private:
  template <class Number>
  static C10_HOST_DEVICE auto widened(Number value) {
    return std::conditional_t<std::is_arithmetic_v<Number>, Number, float>(value);
  }

  static C10_HOST_DEVICE Native rounded(float value) {
    if constexpr (std::is_same_v<Native, __half>) {
      return __float2half(value);
    } else {
      return __float2bfloat16(value);
    }
  }
};

// The bits of its largest value, its least normal one, its epsilon and infinity.
template <class Short, int kMax, int kMin, int kEpsilon, int kInfinity>
struct ShortLimits {
  static constexpr bool is_specialized = true;
  static constexpr bool is_signed = true;
  static constexpr bool has_infinity = true;
  static constexpr Short max() { return {kMax, {}}; }
  static constexpr Short lowest() { return {kMax | 0x8000, {}}; }
  static constexpr Short min() { return {kMin, {}}; }
  static constexpr Short epsilon() { return {kEpsilon, {}}; }
  static constexpr Short infinity() { return {kInfinity, {}}; }
  static constexpr Short quiet_NaN() { return {0x7FFF, {}}; }
};

}  // namespace tensorvet_torch

namespace c10 {

using Half = tensorvet_torch::ShortFloat<__half>;
using BFloat16 = tensorvet_torch::ShortFloat<__nv_bfloat16>;

// Kernels take these as CUDA's own types.
struct Float8_e4m3fn {
  uint8_t x;
};
struct Float8_e5m2 {
  uint8_t x;
};

// In the order of DTYPES in forwarding.py.
// clang-format off
#define TENSORVET_DTYPES(X)                                                                        \
  X(uint8_t, Byte) X(int8_t, Char) X(int16_t, Short) X(int, Int) X(int64_t, Long) X(Half, Half)    \
  X(float, Float) X(double, Double) X(bool, Bool) X(BFloat16, BFloat16)                            \
  X(Float8_e4m3fn, Float8_e4m3fn) X(Float8_e5m2, Float8_e5m2) X(uint16_t, UInt16)                  \
  X(uint32_t, UInt32) X(uint64_t, UInt64)
// clang-format on

#define TENSORVET_NAME(type, name) name,
enum class ScalarType : int8_t { TENSORVET_DTYPES(TENSORVET_NAME) Undefined };
#undef TENSORVET_NAME

template <class Type>
struct CppTypeToScalarType;

namespace impl {
template <ScalarType>
struct ScalarTypeToCPPType;
}

#define TENSORVET_DEFINE(cpp, name)                                                          \
  inline constexpr ScalarType k##name = ScalarType::name;                                    \
  template <>                                                                                \
  struct CppTypeToScalarType<cpp> : std::integral_constant<ScalarType, ScalarType::name> {}; \
  template <>                                                                                \
  struct impl::ScalarTypeToCPPType<ScalarType::name> {                                       \
    using type = cpp;                                                                        \
  };
TENSORVET_DTYPES(TENSORVET_DEFINE)
#undef TENSORVET_DEFINE

inline const char* toString(ScalarType dtype) {
#define TENSORVET_TEXT(type, name) #name,
  static constexpr const char* kNames[] = {TENSORVET_DTYPES(TENSORVET_TEXT) "Undefined"};
#undef TENSORVET_TEXT
  return kNames[static_cast<int>(dtype)];
}

inline std::ostream& operator<<(std::ostream& out, ScalarType dtype) {
  return out << toString(dtype);
}

inline bool isFloatingType(ScalarType it) {
  return it == kHalf || it == kFloat || it == kDouble || (it >= kBFloat16 && it <= kFloat8_e5m2);
}

}  // namespace c10

namespace at {

using namespace c10;

template <class Type>
using opmath_type = std::conditional_t<std::is_arithmetic_v<Type>, Type, float>;

template <class Type, bool kIsCuda>
using acc_type = std::conditional_t<
    std::is_integral_v<Type>, int64_t,
    std::conditional_t<std::is_same_v<Type, float> && !kIsCuda, double, opmath_type<Type>>>;

}  // namespace at

template <>
struct std::numeric_limits<c10::Half>
    : tensorvet_torch::ShortLimits<c10::Half, 0x7BFF, 0x0400, 0x1400, 0x7C00> {};
template <>
struct std::numeric_limits<c10::BFloat16>
    : tensorvet_torch::ShortLimits<c10::BFloat16, 0x7F7F, 0x0080, 0x3C00, 0x7F80> {};

#ifdef __CUDACC__
template <class Native>
__device__ auto __ldg(const tensorvet_torch::ShortFloat<Native>* address) {
  return tensorvet_torch::ShortFloat<Native>(__ldg(reinterpret_cast<const Native*>(address)));
}
#endif

#define AT_DISPATCH_CASE(dtype, ...)                                                          \
  case dtype: {                                                                               \
    using scalar_t [[maybe_unused]] = typename ::c10::impl::ScalarTypeToCPPType<dtype>::type; \
    return __VA_ARGS__();                                                                     \
  }
#define AT_DISPATCH_SWITCH(dtype, name, ...)                                          \
  [&] {                                                                               \
    const ::c10::ScalarType tensorvet_dtype = dtype;                                  \
    switch (tensorvet_dtype) {                                                        \
      __VA_ARGS__                                                                     \
      default: AT_ERROR('"', name, "\" not implemented for '", tensorvet_dtype, "'"); \
    }                                                                                 \
  }()
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(::c10::kDouble, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kFloat, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(::c10::kHalf, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kBFloat16, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)   \
  AT_DISPATCH_CASE(::c10::kByte, __VA_ARGS__)  \
  AT_DISPATCH_CASE(::c10::kChar, __VA_ARGS__)  \
  AT_DISPATCH_CASE(::c10::kShort, __VA_ARGS__) \
  AT_DISPATCH_CASE(::c10::kInt, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kLong, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
  AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)

#define TENSORVET_DISPATCH(kind, dtype, name, ...) \
  AT_DISPATCH_SWITCH(dtype, name, AT_DISPATCH_CASE_##kind##_TYPES(__VA_ARGS__))
#define TENSORVET_DISPATCH_AND(kind, a, dtype, name, ...) \
  AT_DISPATCH_SWITCH(                                     \
      dtype, name, AT_DISPATCH_CASE_##kind##_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__))
#define TENSORVET_DISPATCH_AND2(kind, a, b, dtype, name, ...)                                      \
  AT_DISPATCH_SWITCH(dtype, name,                                                                  \
                     AT_DISPATCH_CASE_##kind##_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__) \
                         AT_DISPATCH_CASE(b, __VA_ARGS__))

#define AT_DISPATCH_FLOATING_TYPES(...) TENSORVET_DISPATCH(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(...) TENSORVET_DISPATCH(REDUCED_FLOATING, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...) TENSORVET_DISPATCH(INTEGRAL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) TENSORVET_DISPATCH(ALL, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(...) TENSORVET_DISPATCH_AND(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(...) TENSORVET_DISPATCH_AND2(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) \
  TENSORVET_DISPATCH_AND(FLOATING, ::c10::kHalf, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(...) TENSORVET_DISPATCH_AND(ALL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(...) TENSORVET_DISPATCH_AND2(ALL, __VA_ARGS__)
