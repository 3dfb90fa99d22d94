#include "reports/report_folder.hpp"
#include "reports/shard_file.hpp"
#include "search/shard.hpp"
#include "targets/cli/conclusion.hpp"

namespace tensorvet::cli {

ExitStatus merge(const MergeOptions& options) {
  ReportFolder folder(options.out, {});
  Results results = folder.record_failure_of(
      [&] { return merge_shards(load_shards({options.folders.begin(), options.folders.end()})); });
  results.has_ended = true;
  const std::vector<Finding> findings = distinct_findings(results.findings);
  const Report report{results, findings};
  const std::string unwritten = failure_to([&] { folder.write(report); });
  print_findings(report, options.out);
  print_totals(results);
  return conclude(report, options.out, unwritten);
}

}  // namespace tensorvet::cli
