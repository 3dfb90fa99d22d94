#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/float_format.hpp"

namespace tensorvet {

// From the most ordinary to the least, which is the order that a shrinker prefers.
enum class DType : uint8_t {
  float32,
  float64,
  float16,
  bfloat16,
  int32,
  int64,
  int16,
  int8,
  uint32,
  uint64,
  uint16,
  uint8,
  boolean,
  float8_e4m3fn,
  float8_e5m2,
};

inline constexpr int kDTypeCount = static_cast<int>(DType::float8_e5m2) + 1;

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) mask_ |= 1U << static_cast<int>(dtype);
  }

  constexpr bool empty() const { return mask_ == 0; }
  constexpr bool contains(DType dtype) const { return !(*this & DTypeSet{dtype}).empty(); }
  constexpr DTypeSet operator|(DTypeSet other) const { return with_mask(mask_ | other.mask_); }
  constexpr DTypeSet operator&(DTypeSet other) const { return with_mask(mask_ & other.mask_); }
  bool operator==(const DTypeSet&) const = default;

  std::vector<DType> members() const;
  std::vector<std::string> names() const;

 private:
  static constexpr DTypeSet with_mask(uint32_t mask) {
    DTypeSet set;
    set.mask_ = mask;
    return set;
  }

  uint32_t mask_ = 0;
};

inline constexpr DTypeSet kFloats{DType::float32, DType::float64, DType::float16, DType::bfloat16};
inline constexpr DTypeSet kSignedIntegers{DType::int32, DType::int64, DType::int16, DType::int8};
inline constexpr DTypeSet kUnsignedIntegers{DType::uint32, DType::uint64, DType::uint16,
                                            DType::uint8};
inline constexpr DTypeSet kWideIntegers{DType::int32, DType::int64, DType::uint32, DType::uint64};
inline constexpr DTypeSet kNumbers = kFloats | kSignedIntegers | kUnsignedIntegers;
inline constexpr DTypeSet kCommonDTypes = kNumbers | DTypeSet{DType::boolean};

// Only Cast and the quantization operators take these. Nothing computes in them.
inline constexpr DTypeSet kFloat8s{DType::float8_e4m3fn, DType::float8_e5m2};
inline constexpr DTypeSet kAllDTypes = kCommonDTypes | kFloat8s;

constexpr bool is_float(DType dtype) { return (kFloats | kFloat8s).contains(dtype); }
constexpr bool is_signed_integer(DType dtype) { return kSignedIntegers.contains(dtype); }

std::string_view name_of(DType dtype);
DType parse_dtype(std::string_view name);
int size_of(DType dtype);

// The number in ONNX's TensorProto.DataType, which Cast's `to` attribute holds.
int64_t onnx_code(DType dtype);
// Throws, with ONNX's name for it, unless the number is that of one of `allowed`.
DType dtype_of_onnx_code(int64_t code, DTypeSet allowed = kAllDTypes);

// Indexed by MXNet's dtype flag.
inline constexpr std::array kMxnetDTypes{
    DType::float32, DType::float64, DType::float16, DType::uint8, DType::int32,
    DType::int8,    DType::int64,   DType::boolean, DType::int16, DType::uint16,
    DType::uint32,  DType::uint64,  DType::bfloat16};

FloatFormat float_format(DType dtype);

// The limits of an integer or boolean type.
int64_t lowest_integer(DType dtype);
uint64_t highest_integer(DType dtype);

// An element travels as its bit pattern, zero-extended to 64 bits.
uint64_t truncate_bits(DType dtype, uint64_t bits);
int64_t signed_value(DType dtype, uint64_t bits);
uint64_t unsigned_value(DType dtype, uint64_t bits);
double real_value(DType dtype, uint64_t bits);  // Rounds an integer beyond 2^53.

// Short, and exact: 0.1, -0.0, inf, nan, nan(0x7fc00001), -7, true.
std::string element_text(DType dtype, uint64_t bits);

}  // namespace tensorvet
