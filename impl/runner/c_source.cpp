#include "runner/c_source.hpp"

#include <algorithm>
#include <cmath>

namespace tensorvet {
namespace {

bool is_c_float(DType dtype) {
  return dtype == DType::float16 || dtype == DType::float32 || dtype == DType::float64;
}

}  // namespace

std::string c_type(DType dtype) {
  if (dtype == DType::float16) return "_Float16";
  if (is_c_float(dtype)) return dtype == DType::float32 ? "float" : "double";
  return formatted("{}int{}_t", is_signed_integer(dtype) ? "" : "u", 8 * size_of(dtype));
}

std::string c_real(double value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  return formatted("{:#}", value);
}

std::string c_elements(const Tensor& tensor) {
  if (tensor.size() == 0) return "0";
  if (is_c_float(tensor.dtype())) return joined(tensor.reals(), ", ", c_real);
  if (!is_signed_integer(tensor.dtype()))
    return joined(tensor.bits(), ", ", [](uint64_t bits) { return formatted("{}u", bits); });
  return joined(tensor.integers(), ", ", [](int64_t value) {
    return value == INT64_MIN ? "INT64_MIN" : std::to_string(value);
  });
}

std::string c_text(std::string_view text) {
  std::string safe = printable(text);
  std::ranges::replace_if(safe, [](char c) { return c == '\\' || c == '"' || c == '?'; }, '_');
  return safe;
}

}  // namespace tensorvet
