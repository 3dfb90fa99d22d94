#pragma once

#include <fmt/core.h>

#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tensorvet {

using Strings = std::vector<std::string>;

// fmt is compiled once, behind this function: its full header is slow to build, and its prebuilt
// library would tie the fuzz targets to libstdc++.
std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string formatted(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

template <class Range, class ToText>
std::string joined(const Range& items, std::string_view separator, ToText to_text) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    text += to_text(item);
    before = separator;
  }
  return text;
}

template <class Range>
std::string joined(const Range& items, std::string_view separator = ", ") {
  return joined(items, separator, [](const auto& item) { return formatted("{}", item); });
}

// Empty text has no parts.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);

// Empty unless all of the text is a decimal number within the type.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text) {
  Integer value = 0;
  const char* end = std::to_address(text.end());
  const auto [rest, error] = std::from_chars(std::to_address(text.begin()), end, value);
  return error == std::errc() && rest == end ? std::optional(value) : std::nullopt;
}

// "[2, 3]"
std::string bracketed(std::span<const int64_t> numbers);

// "1 case", "12,000 cases"
std::string counted(uint64_t count, std::string_view noun);
std::string with_commas(uint64_t count);

// Escapes control characters and bytes that are not UTF-8, so that text from a file or a backend
// cannot drive a terminal.
std::string printable(std::string_view text);

// One word for a POSIX shell, whatever it contains.
std::string shell_word(std::string_view text);

}  // namespace tensorvet
