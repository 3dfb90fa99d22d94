#include <tensorvet.hpp>

#include "backends/plugin/plugin_backend.hpp"
#include "harness/campaign.hpp"
#include "harness/explain.hpp"
#include "harness/replay.hpp"
#include "harness/reproducer.hpp"
#include "properties/registry.hpp"
#include "reports/report_folder.hpp"

namespace tensorvet {
namespace {

Summary summary_of(Results results, Backend& backend, const std::string& out) {
  results.offered = offered_operators(backend.capabilities());
  results.has_ended = true;
  std::vector<Finding> findings = distinct_findings(results.findings);
  const Report report{results, findings};
  const std::string problem = results.shortfall();
  Summary summary{problem.empty() && report.failing() == 0, results.total.passed,
                  results.total.failed};
  for (Finding& finding : findings) {
    finding.reproducer = reproducer_of(
        finding, property_named(all_properties(), finding.the_case.property), backend);
    if (!results.fails(finding)) continue;
    summary.findings.push_back(finding.id());
    summary.text += explain_finding(finding) + "\n";
  }
  summary.text +=
      formatted("{}\n{}\n{}", tally_text(results.total), report.headline(), indented(problem, ""));
  if (!out.empty()) ReportFolder(out).write(report);
  return summary;
}

}  // namespace

Summary check_plugin(RegisterPlugin register_plugin, const PluginOptions& options) {
  CampaignOptions campaign{
      .backend = {kLinkedPlugin, options.settings},
      .selection = {options.ops, options.properties, parse_dtypes(options.dtypes)},
      .seed = options.seed,
      .strict = options.strict};
  for (const std::string& name : options.properties) property_named(all_properties(), name);
  if (options.cases > 0) campaign.cases = options.cases;
  const auto make = [&] {
    return linked_plugin(TENSORVET_ABI_VERSION, register_plugin, options.settings);
  };
  Results results = run_campaign(all_properties(), make, campaign);
  return summary_of(std::move(results), *make(), options.out);
}

Summary replay_on_plugin(RegisterPlugin register_plugin, const std::string& path,
                         const PluginOptions& options) {
  const auto backend = linked_plugin(TENSORVET_ABI_VERSION, register_plugin, options.settings);
  Results results{
      {kLinkedPlugin, options.settings}, backend->capabilities().description, 0, options.strict};
  for (const Path& file : find_case_files({path})) {
    const CaseFile stored = load_case_file(file);
    at_place(file.string(), [&] {
      replay_case(all_properties(), file, stored, *backend, results.backend, results);
    });
  }
  results.complete = true;
  return summary_of(std::move(results), *backend, options.out);
}

}  // namespace tensorvet
