#pragma once

#include "reports/report.hpp"
#include "runner/worker/process.hpp"

namespace tensorvet {

// Keeps the reports and the findings' files up to date in one folder. Each file is whole at every
// moment, and what earlier runs left in findings/ stays.
class ReportFolder {
 public:
  // Holds the folder against other runs, and voids an earlier run's reports in favour of one that
  // says that this run has not ended. Throws if it cannot.
  ReportFolder(Path path, const BackendChoice& backend);

  const Path& path() const { return path_; }

  void write(const Report& report);

  // Does the run's work. If that throws, the reports say why.
  template <class Work>
  auto record_failure_of(Work work) {
    try {
      return work();
    } catch (const std::runtime_error& error) {
      if (!has_results_) write_failure(error.what());
      throw;
    }
  }

 private:
  struct Written {
    Files files;
    bool was_there_before;
  };

  void write_reports(const Report& report) const;
  void write_failure(const std::string& why) const;

  Path path_;
  BackendChoice backend_;
  Descriptor lock_;
  bool has_results_ = false;
  std::map<Path, Written> findings_;
};

}  // namespace tensorvet
