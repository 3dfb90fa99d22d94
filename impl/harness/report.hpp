#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "harness/fuzz_campaign.hpp"
#include "harness/results.hpp"

namespace tensorvet {

inline constexpr int kReportFormat = 1;

// Relative to the report's folder.
Path case_path(const Finding& finding);

// Keeps report.json and the findings' cases up to date in one folder. Each file is whole at every
// moment, and what earlier runs left in findings/ stays.
class ReportWriter {
 public:
  // Throws if the folder cannot be made.
  explicit ReportWriter(Path folder);

  const Path& folder() const { return folder_; }

  // `findings` are the distinct ones of `results`.
  void write(const Results& results, const std::vector<Finding>& findings);

 private:
  struct Written {
    std::string text;
    bool was_there_before;
  };

  Path folder_;
  std::map<Path, Written> cases_;
};

// report.json for a run of the fuzzers, in options.out.
void write_fuzz_report(const FuzzOptions& options, const FuzzResults& results);

}  // namespace tensorvet
