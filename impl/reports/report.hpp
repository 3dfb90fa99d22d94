#pragma once

#include "base/files.hpp"
#include "harness/results.hpp"

namespace tensorvet {

inline constexpr int kReportFormat = 1;

// What each format of report is made from.
struct Report {
  const Results& results;
  const std::vector<Finding>& findings;  // The distinct ones.

  uint64_t failing() const;

  // "2 findings, 1 known, and 3 conventions that only --strict fails"
  std::string headline() const;

  // What was run, as pairs such as {"Seed", "7"}.
  std::vector<std::pair<std::string, std::string>> facts() const;

  // "new", "known" or "convention"
  std::string_view standing_of(const Finding& finding) const;
};

std::string as_json(const Report& report);
std::string as_junit(const Report& report);
std::string as_markdown(const Report& report);
std::string as_html(const Report& report);

// "12 cases: 10 passed, 1 failed, 1 unsupported, 0 undetermined"
std::string tally_text(const Tally& tally);

// Relative to the report's folder. The last is the input, for a finding that has no case.
Path folder_of(const Finding& finding);
Path input_path(const Finding& finding);
Path case_path(const Finding& finding);

// Shell commands that show it again, given the report's folder.
Strings commands_for(const Finding& finding, const Path& out);

// Its explanation, and then those commands.
std::string account_of(const Finding& finding);

// Any text, to stand in an element or a quoted attribute of XML or HTML. Lines stay lines.
std::string as_markup_text(std::string_view text);

}  // namespace tensorvet
