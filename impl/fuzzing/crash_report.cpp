#include "fuzzing/crash_report.hpp"

#include <algorithm>
#include <array>

#include "fuzzing/broken_property.hpp"

namespace tensorvet {
namespace {

constexpr size_t kKeptReportBytes = 16'000;
constexpr std::array<std::string_view, 8> kLibraryMarks{
    " in __",    " in fuzzer::", " in std::",     "/include/c++/",
    " in raise", " in abort",    " in operator ", "+0x"};

std::optional<std::string_view> rest_of_line(std::string_view text, std::string_view marker) {
  const size_t at = text.find(marker);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + marker.size());
  return text.substr(0, text.find('\n'));
}

// From "    #3 0x55d0 in read(int) /src/npy.cpp:40:3", that is "read npy.cpp:40:3".
std::string innermost_frame(std::string_view report) {
  for (const std::string_view line : split(report, "\n")) {
    const auto frame = line.starts_with("    #") ? rest_of_line(line, " in ") : std::nullopt;
    const auto has = [&](std::string_view mark) { return line.find(mark) != std::string::npos; };
    if (!frame || std::ranges::any_of(kLibraryMarks, has)) continue;
    const std::string name = joined(split(*frame, "(anonymous namespace)::"), "");
    return formatted("{} {}", name.substr(0, name.find_first_of("(< ")),
                     name.substr(name.find_last_of("/ ") + 1));
  }
  return "";
}

// From the line on which it begins.
std::string_view sanitizer_report(std::string_view output) {
  const size_t at = std::min(output.find("ERROR: "), output.find(" runtime error: "));
  return at == std::string_view::npos ? output : output.substr(output.rfind('\n', at) + 1);
}

}  // namespace

std::optional<Failure> failure_in_output(std::string_view output) {
  if (const auto line = rest_of_line(output, kBrokenPropertyPrefix)) {
    const size_t colon = line->find(": ");
    const std::string summary(line->substr(colon + 2));
    return Failure{parse_kind(line->substr(0, colon)), summary, signature_of(summary)};
  }
  if (const auto line = rest_of_line(output, "tensorvet: broken invariant at ")) {
    return Failure{Kind::crash, formatted("broken invariant at {}", *line),
                   signature_of(line->substr(line->rfind('/', line->find(':')) + 1))};
  }
  const auto line = rest_of_line(output, "SUMMARY: ");
  if (!line) return std::nullopt;
  const auto says = [&](std::string_view word) { return line->find(word) != std::string::npos; };
  const bool is_signal = says("SEGV") || says("ABRT") || says("FPE") || says("ILL") || says("BUS");
  const bool is_memory = says("out-of-memory") || (says("AddressSanitizer") && !is_signal);
  const Kind kind = says("libFuzzer: timeout") ? Kind::hang
                    : is_memory                ? Kind::memory
                                               : Kind::crash;
  const std::string_view report = sanitizer_report(output).substr(0, kKeptReportBytes);
  // "AddressSanitizer: heap-buffer-overflow", without the place.
  const std::string what(says(" leaked ") ? "LeakSanitizer: a leak"
                                          : line->substr(0, line->find(' ', line->find(": ") + 2)));
  // A hang is stopped wherever it happens to be.
  const std::string frame = kind == Kind::hang ? "" : innermost_frame(report);
  const std::string summary = frame.empty() ? what : formatted("{} in {}", what, frame);
  return Failure{kind, summary, formatted("{} {}", what, frame.substr(0, frame.find(' '))),
                 std::string(report)};
}

}  // namespace tensorvet
