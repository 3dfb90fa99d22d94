#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.hpp"
#include "tensor/float_format.hpp"

namespace tensorvet {

enum class DType : uint8_t {
#define TV_DTYPE(enumerator, ...) enumerator,
#include "tensor/dtypes.inc"
#undef TV_DTYPE
};

// A row of dtypes.inc.
struct DTypeRow {
  enum class Kind : uint8_t {
    floating,
    signed_integer,
    unsigned_integer,
    boolean,
    narrow_float,
    narrow_signed,
    narrow_unsigned
  };

  std::string_view name;
  int bits;
  Kind kind;
  FloatFormat format;
  int64_t onnx_code;
  uint8_t dlpack_code;
  int32_t mxnet_flag;
  std::string_view safetensors_name;
  std::string_view numpy_code;
};

inline constexpr std::array kDTypeRows = [] {
  using enum FloatFormat::Specials;
  return std::array{
#define TV_FORMAT(...) \
  FloatFormat { __VA_ARGS__ }
#define TV_DTYPE(enumerator, name, bits, kind, format, ...) \
  DTypeRow{name, bits, DTypeRow::Kind::kind, TV_FORMAT format, __VA_ARGS__},
#include "tensor/dtypes.inc"
#undef TV_DTYPE
#undef TV_FORMAT
  };
}();
inline constexpr int kDTypeCount = kDTypeRows.size();

constexpr const DTypeRow& row_of(DType dtype) { return kDTypeRows[static_cast<size_t>(dtype)]; }

// The first dtype that has this value in that column.
template <class Key>
std::optional<DType> find_dtype(Key DTypeRow::* column, const std::type_identity_t<Key>& key) {
  const auto* const found = std::ranges::find(kDTypeRows, key, column);
  if (found == kDTypeRows.end()) return std::nullopt;
  return static_cast<DType>(found - kDTypeRows.begin());
}

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) mask_ |= uint64_t{1} << static_cast<int>(dtype);
  }

  static constexpr DTypeSet of_kind(DTypeRow::Kind kind) {
    DTypeSet set;
    for (int i = 0; i < kDTypeCount; ++i) set.mask_ |= uint64_t{kDTypeRows[i].kind == kind} << i;
    return set;
  }

  constexpr bool empty() const { return mask_ == 0; }
  constexpr bool contains(DType dtype) const { return !(*this & DTypeSet{dtype}).empty(); }
  constexpr DTypeSet operator|(DTypeSet other) const { return with_mask(mask_ | other.mask_); }
  constexpr DTypeSet operator&(DTypeSet other) const { return with_mask(mask_ & other.mask_); }
  constexpr DTypeSet operator-(DTypeSet other) const { return with_mask(mask_ & ~other.mask_); }
  bool operator==(const DTypeSet&) const = default;

  std::vector<DType> members() const;
  std::vector<std::string> names() const;

 private:
  static constexpr DTypeSet with_mask(uint64_t mask) {
    DTypeSet set;
    set.mask_ = mask;
    return set;
  }

  static_assert(kDTypeCount <= 64);
  uint64_t mask_ = 0;
};

inline constexpr DTypeSet kFloats = DTypeSet::of_kind(DTypeRow::Kind::floating);
inline constexpr DTypeSet kSignedIntegers = DTypeSet::of_kind(DTypeRow::Kind::signed_integer);
inline constexpr DTypeSet kUnsignedIntegers = DTypeSet::of_kind(DTypeRow::Kind::unsigned_integer);
inline constexpr DTypeSet kWideIntegers{DType::int32, DType::int64, DType::uint32, DType::uint64};
inline constexpr DTypeSet kNumbers = kFloats | kSignedIntegers | kUnsignedIntegers;
inline constexpr DTypeSet kCommonDTypes = kNumbers | DTypeSet{DType::boolean};

// Only casts and the quantization operators take these. Nothing computes in them.
inline constexpr DTypeSet kNarrowFloats = DTypeSet::of_kind(DTypeRow::Kind::narrow_float);
inline constexpr DTypeSet kNarrowDTypes = kNarrowFloats |
                                          DTypeSet::of_kind(DTypeRow::Kind::narrow_signed) |
                                          DTypeSet::of_kind(DTypeRow::Kind::narrow_unsigned);
inline constexpr DTypeSet kAllDTypes = kCommonDTypes | kNarrowDTypes;

// A binding gets any other dtype only if it names it.
inline constexpr DTypeSet kDefaultDTypes =
    kCommonDTypes | DTypeSet{DType::float8_e4m3fn, DType::float8_e5m2};

constexpr bool is_float(DType dtype) { return (kFloats | kNarrowFloats).contains(dtype); }
constexpr bool is_signed_integer(DType dtype) {
  return (kSignedIntegers | DTypeSet::of_kind(DTypeRow::Kind::narrow_signed)).contains(dtype);
}

constexpr std::string_view name_of(DType dtype) { return row_of(dtype).name; }
DType parse_dtype(std::string_view name);
// In bytes, in a Tensor. One of fewer than 8 bits is packed only in an ONNX model.
constexpr int size_of(DType dtype) { return (row_of(dtype).bits + 7) / 8; }

// The number in ONNX's TensorProto.DataType, which Cast's `to` attribute holds.
int64_t onnx_code(DType dtype);
// Throws, with ONNX's name for it, unless the number is that of one of `allowed`.
DType dtype_of_onnx_code(int64_t code, DTypeSet allowed = kAllDTypes);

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

template <>
struct StoredAs<DType> {
  using Type = std::string;
  static std::string of(DType dtype) { return std::string(name_of(dtype)); }
  static DType back(const std::string& name) { return parse_dtype(name); }
};

template <>
struct StoredAs<DTypeSet> {
  using Type = std::vector<DType>;
  static Type of(DTypeSet set) { return set.members(); }
  static DTypeSet back(const Type& dtypes) {
    DTypeSet set;
    for (const DType dtype : dtypes) set = set | DTypeSet{dtype};
    return set;
  }
};

}  // namespace tensorvet
