#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/fields.hpp"

namespace tensorvet {

struct SourceLine {
  std::string file;
  uint32_t number = 0;

  bool operator==(const SourceLine&) const = default;
  TV_FIELDS(file, number)
};

// For each source file, each line that has device code, and whether any of that has run.
using LineCoverage = std::map<std::string, std::map<uint32_t, bool>>;

void add_coverage(LineCoverage& whole, const LineCoverage& part);

std::vector<uint32_t> lines_that(bool ran, const std::map<uint32_t, bool>& file);

// "40 of 46 lines ran; never 12, 30-34". A range passes over lines that have no code.
std::string coverage_text(const std::map<uint32_t, bool>& file, size_t most_ranges = SIZE_MAX);

}  // namespace tensorvet
