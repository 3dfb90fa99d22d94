#include "runner/line_coverage.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tensorvet {
namespace {

Strings ranges_never_run(const std::map<uint32_t, bool>& file) {
  const auto has_run = [](const auto& line) { return line.second; };
  Strings ranges;
  for (auto end = file.begin();;) {
    const auto begin = std::find_if_not(end, file.end(), has_run);
    if (begin == file.end()) return ranges;
    end = std::find_if(begin, file.end(), has_run);
    const uint32_t last = std::prev(end)->first;
    ranges.push_back(begin->first == last ? std::to_string(last)
                                          : formatted("{}-{}", begin->first, last));
  }
}

}  // namespace

void add_coverage(LineCoverage& whole, const LineCoverage& part) {
  for (const auto& [file, lines] : part) {
    for (const auto& [line, has_run] : lines) whole[file][line] |= has_run;
  }
}

std::vector<uint32_t> lines_that(bool ran, const std::map<uint32_t, bool>& file) {
  std::vector<uint32_t> lines;
  for (const auto& [line, has_run] : file) {
    if (has_run == ran) lines.push_back(line);
  }
  return lines;
}

std::string coverage_text(const std::map<uint32_t, bool>& file, size_t most_ranges) {
  const Strings ranges = ranges_never_run(file);
  const size_t shown = std::min(ranges.size(), most_ranges);
  std::string text = formatted("{} of {} ran", with_commas(lines_that(true, file).size()),
                               counted(file.size(), "line"));
  if (shown > 0) text += "; never " + joined(std::span(ranges).first(shown));
  return shown < ranges.size() ? text + ", and more" : text;
}

}  // namespace tensorvet
