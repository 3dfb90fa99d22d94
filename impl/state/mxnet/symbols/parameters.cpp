#include "state/mxnet/symbols/parameters.hpp"

#include <strings.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace tensorvet {
namespace {

std::string_view without_spaces(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

// MXNet's are 32-bit, which also keeps sums of a few of them from overflowing. Python 2 wrote 3L.
std::optional<int64_t> parameter_integer(std::string_view text) {
  if (text.ends_with('L')) text.remove_suffix(1);
  return parse_integer<int32_t>(text);
}

}  // namespace

bool is_annotation(std::string_view key) {
  return key.size() > 4 && key.starts_with("__") && key.ends_with("__");
}

std::string shape_text(const Shape& shape, ShapeMode mode) {
  const Spelling spelling = shape.spelled(mode);
  if (spelling.ndim < 0) return "None";
  return formatted("({}{})", joined(spelling.dims), spelling.ndim == 1 ? "," : "");
}

bool Parameters::has(std::string_view key) {
  const auto found = attributes_.find(key);
  if (found == attributes_.end()) return false;
  read_.insert(found->first);
  return without_spaces(found->second) != "None";
}

std::string Parameters::text(std::string_view key) {
  if (!has(key)) fail("attribute {} is required", key);
  return std::string(without_spaces(attributes_.find(key)->second));
}

void Parameters::reject(std::string_view key, std::string_view wanted) {
  fail("attribute {} must be {}, not '{}'", key, wanted, text(key));
}

bool Parameters::flag(std::string_view key, bool fallback) {
  if (!has(key)) return fallback;
  const std::string value = text(key);
  if (value == "1" || strcasecmp(value.c_str(), "true") == 0) return true;
  if (value == "0" || strcasecmp(value.c_str(), "false") == 0) return false;
  reject(key, "True or False");
}

double Parameters::real(std::string_view key, std::optional<double> fallback) {
  if (!has(key) && fallback) return *fallback;
  const std::string value = text(key);
  char* end = nullptr;
  const double number = std::strtod(value.c_str(), &end);
  if (value.empty() || *end != '\0' || std::isnan(number)) reject(key, "a number");
  return number;
}

int64_t Parameters::integer(std::string_view key, std::optional<int64_t> fallback) {
  if (!has(key) && fallback) return *fallback;
  const std::optional<int64_t> number = parameter_integer(text(key));
  if (!number) reject(key, "a 32-bit integer");
  return *number;
}

std::optional<int64_t> Parameters::optional_integer(std::string_view key) {
  return has(key) ? std::optional(integer(key)) : std::nullopt;
}

int64_t Parameters::count(std::string_view key, std::optional<int64_t> fallback, int64_t most) {
  const int64_t number = integer(key, fallback);
  if (number < 1 || number > most) reject(key, formatted("between 1 and {}", with_commas(most)));
  return number;
}

Parameters::Slots Parameters::slots(std::string_view key) {
  if (!has(key)) return {};
  const std::string value = text(key);
  std::string_view items = value;
  if ((items.starts_with('(') && items.ends_with(')')) ||
      (items.starts_with('[') && items.ends_with(']'))) {
    items = without_spaces(items.substr(1, items.size() - 2));
    if (items.size() > 1 && items.ends_with(',')) items.remove_suffix(1);
  }
  Slots numbers;
  for (const std::string_view item : split(items, ",")) {
    numbers.push_back(parameter_integer(without_spaces(item)));
    if (!numbers.back() && without_spaces(item) != "None") reject(key, "a tuple of integers");
  }
  // Reshape's codes take up to three entries for an axis.
  if (std::ssize(numbers) > 3 * kMaxRank)
    fail("attribute {} has more than {} entries", key, 3 * kMaxRank);
  return numbers;
}

Dims Parameters::tuple(std::string_view key) {
  Dims numbers;
  for (const std::optional<int64_t> slot : slots(key)) {
    if (!slot) reject(key, "a tuple of integers");
    numbers.push_back(*slot);
  }
  return numbers;
}

// MXNet has read None and -1 as unknown in legacy mode too since 1.5.
Shape Parameters::shape(std::string_view key) {
  Dims extents = tuple(key);
  const bool is_legacy = mode_ == ShapeMode::legacy;
  if (is_legacy) std::ranges::replace(extents, 0, Shape::kUnknown);
  Shape result = !has(key) || (is_legacy && extents.empty())
                     ? Shape::unknown_rank()
                     : at_place(formatted("attribute {}", key), [&] { return Shape(extents); });
  if (attributes_.contains(key)) shapes_.emplace(key, result);
  return result;
}

std::string_view Parameters::word(std::string_view key,
                                  std::initializer_list<std::string_view> words) {
  const auto* const found = std::ranges::find(words, text(key));
  if (found == words.end()) reject(key, "one of " + joined(words));
  return *found;
}

std::string_view Parameters::word_or_first(std::string_view key,
                                           std::initializer_list<std::string_view> words) {
  return has(key) ? word(key, words) : *words.begin();
}

DType Parameters::dtype(std::string_view key, std::optional<DType> fallback) {
  if (!has(key) && fallback) return *fallback;
  const std::string name = text(key);
  return at_place(formatted("attribute {}", key), [&] { return parse_dtype(name); });
}

void Parameters::ignore(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) has(key);
}

void Parameters::ignore_the_rest() {
  for (const auto& [key, value] : attributes_) read_.insert(key);
}

void Parameters::require_all_read() const {
  for (const auto& [key, value] : attributes_) {
    if (!is_annotation(key) && !read_.contains(key)) fail("there is no attribute '{}'", key);
  }
}

}  // namespace tensorvet
