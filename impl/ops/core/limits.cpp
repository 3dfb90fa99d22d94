#include "ops/core/limits.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace tensorvet {

std::vector<Invariance> parse_invariances(const char* text) {
  std::vector<Invariance> all;
  for (const std::string_view word : split(text == nullptr ? "" : text, " ")) {
    if (!word.empty())
      all.push_back(
          at_place("same_bits", [&] { return StoredAs<Invariance>::back(std::string(word)); }));
  }
  return all;
}

AttributeLimits parse_attribute_limits(std::string_view text) {
  AttributeLimits limits;
  for (const std::string_view entry : split(text, " ")) {
    if (entry.empty()) continue;
    const size_t equals = std::min(entry.find('='), entry.size());
    const auto values = split(entry.substr(std::min(equals + 1, entry.size())), "|");
    limits[std::string(entry.substr(0, equals))].assign(values.begin(), values.end());
  }
  return limits;
}

std::optional<Attribute> listed_value(const std::string& text, AttributeType type) {
  if (type == AttributeType::real) return kFloat32.round(std::strtod(text.c_str(), nullptr));
  if (type != AttributeType::integers) return std::nullopt;
  std::string items = text;
  std::erase_if(items, [](char c) { return c == ' ' || c == '[' || c == ']'; });
  Dims list;
  for (const std::string_view item : split(items, ",")) {
    const std::optional<int64_t> number = parse_integer<int64_t>(item);
    if (!number) return std::nullopt;
    list.push_back(*number);
  }
  return list;
}

bool is_among(const Attribute& value, const Strings& allowed) {
  const auto packed = [](std::string text) {
    std::erase_if(text, [](char c) { return c == ' ' || c == '"'; });
    return text;
  };
  return allowed.empty() || std::ranges::any_of(allowed, [&](const std::string& text) {
           // ONNX keeps a real attribute as a float32.
           if (const auto* real = std::get_if<double>(&value))
             return kFloat32.round(*real) == kFloat32.round(std::strtod(text.c_str(), nullptr));
           return packed(to_string(value)) == packed(text);
         });
}

bool Limits::can_write(const Tensor& input) const {
  return writable == Writable::any || (writable != Writable::none && input.is_contiguous() &&
                                       (writable == Writable::contiguous || input.offset() == 0));
}

bool Limits::gives_gradient(size_t input) const {
  return std::ranges::count(no_gradient, static_cast<int64_t>(input)) == 0;
}

int64_t Limits::multiple_at(int64_t axis, int64_t rank) const {
  int64_t result = multiple;
  for (const auto& [named, each] : multiples) {
    if (named == axis || named == axis - rank) result = std::lcm(result, each);
  }
  return result;
}

std::optional<std::string> Limits::why_not_shape(const Dims& dims) const {
  const int64_t rank = std::ssize(dims);
  if (rank < min_rank || rank > max_rank) return "this rank";
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (dims[axis] % multiple_at(axis, rank) != 0) return "an extent that is not a multiple";
  }
  return std::nullopt;
}

std::optional<std::string> Limits::why_not_layout(const Tensor& tensor) const {
  if (layouts == Layouts::contiguous && !tensor.is_contiguous()) return "a strided input";
  if (layouts != Layouts::any &&
      std::ranges::any_of(tensor.strides(), [](int64_t stride) { return stride < 0; }))
    return "a negative stride";
  return std::nullopt;
}

}  // namespace tensorvet
