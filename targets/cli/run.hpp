#pragma once

#include <set>

#include "gpu/build/cuda_build.hpp"
#include "reports/report_folder.hpp"
#include "reports/shard_file.hpp"
#include "search/plan.hpp"
#include "targets/cli/commands.hpp"
#include "targets/cli/workers.hpp"
#include "triage/known.hpp"

namespace tensorvet::cli {

// From --set, and the compiler's flags as one more.
Settings settings_of(const RunOptions& options);

// With the task, if it is a solution's. Throws if that is not one.
BackendChoice choice_of(const std::string& backend, const RunOptions& options,
                        const std::string& against);

uint64_t parse_seed(const std::string& text);

// What `check`, `fuzz`, `replay` and `run` share: workers, the report, and what the user is told.
class Run {
 public:
  // Takes the folder of the reports, and voids what an earlier run concluded there.
  Run(const RunOptions& options, const std::string& backend);

  // Reads the known findings and does the command's work. If either throws, the reports say why.
  ExitStatus perform(const std::function<ExitStatus()>& work);

  // Throws if there is no such backend. The factory starts it in a worker.
  BackendFactory factory_for(const BackendChoice& choice);

  // The same, for one whose command is in hand.
  BackendFactory factory_for(const BackendChoice& choice, const WorkerCommand& worker);

  // Says what the backend is, and runs the known findings' cases on it.
  void start(const BackendChoice& choice, Backend& backend, const Selection& selection = {});

  // Also stores the report whenever the findings have changed.
  void show_progress(const Results& results, const std::string& doing = "");

  // Stores the report, prints the findings and the totals, and gives the exit status. Only a
  // shard needs an identity.
  ExitStatus finish(Results results, const RunIdentity& identity = {});

  KnownFindings& known() { return known_; }

 private:
  std::vector<Finding> findings_of(const Results& results) const;
  void store_log() const;
  void add_reproducers(const std::vector<Finding*>& findings);
  void show_known(const Report& report) const;

  const RunOptions& options_;
  ReportFolder folder_;
  KnownFindings known_;
  bool declines_by_design_ = true;
  WorkerLog log_;
  std::vector<std::pair<BackendChoice, BackendFactory>> factories_;
  std::map<std::string, DTypeSet> offered_;
  std::map<std::string, SourceLine> definitions_;
  std::set<std::string> announced_;
  std::optional<size_t> stored_findings_;
};

}  // namespace tensorvet::cli
