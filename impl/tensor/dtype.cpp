#include "tensor/dtype.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "base/error.hpp"
#include "base/spelling.hpp"

namespace tensorvet {
namespace {

// ONNX's other types, by number.
constexpr std::array<std::pair<int64_t, std::string_view>, 3> kOutOfScope{
    {{8, "string"}, {14, "complex64"}, {15, "complex128"}}};

int unused_bits(DType dtype) { return 64 - row_of(dtype).bits; }

std::string float_text(const FloatFormat& format, uint64_t bits) {
  const double value = format.decode(bits);
  if (std::isnan(value)) return bits == format.encode(NAN) ? "nan" : formatted("nan({:#x})", bits);
  std::string text = formatted("{}", static_cast<float>(value));
  // A reader goes through a double, and so rounds twice. Rarely, that needs more digits.
  const double read = std::strtod(text.c_str(), nullptr);
  if (format.encode(read) != bits) text = formatted("{}", value);
  return text == "-0" ? "-0.0" : text;
}

}  // namespace

std::vector<DType> DTypeSet::members() const {
  std::vector<DType> dtypes;
  for (int i = 0; i < kDTypeCount; ++i) {
    if (contains(static_cast<DType>(i))) dtypes.push_back(static_cast<DType>(i));
  }
  return dtypes;
}

std::vector<std::string> DTypeSet::names() const {
  std::vector<std::string> names;
  for (const DType dtype : members()) names.emplace_back(name_of(dtype));
  return names;
}

DType parse_dtype(std::string_view name) {
  if (const auto dtype = find_dtype(&DTypeRow::name, name)) return *dtype;
  const bool is_onnx =
      std::ranges::count(kOutOfScope, name, [](const auto& each) { return each.second; }) > 0;
  fail("{} dtype '{}'{}; the dtypes are {}", is_onnx ? "out-of-scope" : "unknown", name,
       is_onnx ? "" : did_you_mean(name, kAllDTypes.names()), joined(kAllDTypes.names()));
}

int64_t onnx_code(DType dtype) { return row_of(dtype).onnx_code; }

DType dtype_of_onnx_code(int64_t code, DTypeSet allowed) {
  const auto dtype = find_dtype(&DTypeRow::onnx_code, code);
  if (dtype && allowed.contains(*dtype)) return *dtype;
  std::string_view name = dtype ? name_of(*dtype) : "no dtype";
  for (const auto& [other, other_name] : kOutOfScope) {
    if (other == code) name = other_name;
  }
  fail("must be the ONNX number of one of {}, not {} ({})", joined(allowed.names()), code, name);
}

FloatFormat float_format(DType dtype) {
  TV_ASSERT(is_float(dtype));
  return row_of(dtype).format;
}

int64_t lowest_integer(DType dtype) {
  return is_signed_integer(dtype) ? INT64_MIN >> unused_bits(dtype) : 0;
}

uint64_t highest_integer(DType dtype) {
  if (dtype == DType::boolean) return 1;
  return UINT64_MAX >> (unused_bits(dtype) + (is_signed_integer(dtype) ? 1 : 0));
}

uint64_t truncate_bits(DType dtype, uint64_t bits) {
  return bits & UINT64_MAX >> unused_bits(dtype);
}

int64_t signed_value(DType dtype, uint64_t bits) {
  return static_cast<int64_t>(bits << unused_bits(dtype)) >> unused_bits(dtype);
}

uint64_t unsigned_value(DType dtype, uint64_t bits) {
  return dtype == DType::boolean ? static_cast<uint64_t>(bits != 0) : truncate_bits(dtype, bits);
}

double real_value(DType dtype, uint64_t bits) {
  if (is_float(dtype)) return float_format(dtype).decode(bits);
  if (is_signed_integer(dtype)) return static_cast<double>(signed_value(dtype, bits));
  return static_cast<double>(unsigned_value(dtype, bits));
}

std::string element_text(DType dtype, uint64_t bits) {
  if (is_float(dtype)) return float_text(float_format(dtype), bits);
  if (dtype == DType::boolean) return bits != 0 ? "true" : "false";
  if (is_signed_integer(dtype)) return std::to_string(signed_value(dtype, bits));
  return std::to_string(bits);
}

}  // namespace tensorvet
