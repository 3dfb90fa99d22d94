#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "runner/backend.hpp"
#include "runner/worker/process.hpp"

namespace tensorvet {

struct WorkerLimits {
  double case_seconds = kUsualCaseSeconds;
  uint64_t memory_megabytes = 4096;  // Resident.
  // So its first call of each operator and dtype has as long as its start.
  bool may_compile = true;

  TV_FIELDS(case_seconds, memory_megabytes, may_compile)
};

// The beginning of all that a run's workers print, and the lines that their kernels have run.
class WorkerLog {
 public:
  void append(std::string_view text);
  std::string text() const;

  void cover(const LineCoverage& lines);
  LineCoverage coverage() const;

 private:
  mutable std::mutex mutex_;
  std::string text_;
  LineCoverage coverage_;
};

// A backend in another process, so that a crash, a hang or a runaway allocation is one failure and
// the next case gets a new process. Throws, with the worker's own words, if it cannot start.
std::unique_ptr<Backend> start_worker(Command command, WorkerLimits limits, WorkerLog& log);

// The other side: serves a backend until the harness hangs up.
void serve_as_worker(const BackendFactory& make_backend);

}  // namespace tensorvet
