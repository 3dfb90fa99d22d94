#pragma once

#include "reports/report.hpp"

namespace tensorvet {

// Keeps the reports and the findings' files up to date in one folder. Each file is whole at every
// moment, and what earlier runs left in findings/ stays.
class ReportFolder {
 public:
  // Throws if the folder cannot be made.
  explicit ReportFolder(Path path);

  const Path& path() const { return path_; }

  void write(const Report& report);

 private:
  struct Written {
    Files files;
    bool was_there_before;
  };

  Path path_;
  std::map<Path, Written> findings_;
};

}  // namespace tensorvet
