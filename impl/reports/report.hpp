#pragma once

#include "base/files.hpp"
#include "search/results.hpp"
#include "triage/groups.hpp"

namespace tensorvet {

inline constexpr int kReportFormat = 1;

// In a finding's folder: a case that passed when it was accepted, and now fails.
inline constexpr const char* kRelapseFile = "spread.json";

// What each format of report is made from.
struct Report {
  Report(const Results& its_results, const std::vector<Finding>& its_findings);

  const Results& results;
  const std::vector<Finding>& findings;  // The distinct ones.
  std::vector<Group> groups;             // Of all those.
  std::vector<Gap> gaps;
  Strings not_reached;

  uint64_t failing() const;    // A group counts once.
  uint64_t open_gaps() const;  // Those that are not accepted.

  // Why the run cannot be called clean, but for its findings and its gaps. Empty if it can.
  std::string problem() const;

  bool is_clean() const { return failing() == 0 && open_gaps() == 0 && problem().empty(); }

  // "Exp, Log in float16, and 12 more". Empty if the run reached all.
  std::string not_reached_text() const;

  // "2 findings, 1 known, 1 gap, and 3 conventions that only --strict fails"
  std::string headline() const;

  // Of a solution to a task, as in "Wrong at the task's shape". Otherwise empty.
  std::string verdict_on_a_solution() const;

  // What was run, as pairs such as {"Seed", "7"}.
  std::vector<std::pair<std::string, std::string>> facts() const;

  // "new", "known" or "convention"
  std::string_view standing_of(const Finding& finding) const;
};

std::string as_json(const Report& report);
std::string as_junit(const Report& report);
std::string as_sarif(const Report& report);
std::string as_markdown(const Report& report);
std::string as_html(const Report& report);

// "12 cases: 10 passed, 1 failed, 1 unsupported, 0 undetermined"
std::string tally_text(const Tally& tally);

// That or "3 kernels launched", and then ", in 1.2 s".
std::string effort_text(const Results& results);

// "MatMul at float16[4096, 130], and 12 more". Empty if no case was left out for that.
std::string too_slow_text(const Results& results);

// "25 of 46 nodes judged (80%), by their arithmetic"
std::string judged_text(const ModelCoverage& model);

// The outputs' errors, and the few nodes that add the most.
std::string drift_text(const Drift& drift);

// Relative to the report's folder. For a finding that has no case, the last is its input or empty.
Path folder_of(const Finding& finding);
Path input_path(const Finding& finding);
Path case_path(const Finding& finding);

// The file of its reproducer that is to be run. Empty if it has none.
Path reproducer_path(const Finding& finding);

// Shell commands that show it again, given the report's folder.
Strings commands_for(const Finding& finding, const Path& out);

// Its cause and its other members, in lines to follow its lead's. Empty if it has neither.
std::string explain_group(const Group& group);
// The lead's explanation, that, and then those commands.
std::string account_of(const Group& group);

// Its id and topic, its reason and its remedy, in three lines.
std::string account_of(const Gap& gap);

// Any text, to stand in an element or a quoted attribute of XML or HTML. Lines stay lines.
std::string as_markup_text(std::string_view text);

}  // namespace tensorvet
