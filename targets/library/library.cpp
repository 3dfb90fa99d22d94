#include <tensorvet.hpp>

#include "backends/plugin/plugin_backend.hpp"
#include "properties/registry.hpp"
#include "reports/report_folder.hpp"
#include "search/campaign/campaign.hpp"
#include "search/replay.hpp"
#include "search/reproducer.hpp"
#include "triage/explain.hpp"

namespace tensorvet {
namespace {

Summary summary_of(Results results, Backend& backend, std::optional<ReportFolder>& folder) {
  results.offered = offered_operators(backend.capabilities());
  results.has_ended = true;
  std::vector<Finding> findings = distinct_findings(results.findings);
  const Report report{results, findings};
  Summary summary{report.is_clean(), results.total.passed, results.total.failed};
  for (Finding& finding : findings) {
    add_reproducer(finding,
                   {property_named(all_properties(), finding.the_case.property).check, backend});
    if (results.fails(finding)) summary.findings.push_back(finding.id());
  }
  for (const Group& group : report.groups) {
    if (results.fails(group.lead()))
      summary.text += explain_finding(group.lead()) + explain_group(group) + "\n";
  }
  for (const Gap& gap : report.gaps) summary.text += account_of(gap) + "\n";
  summary.text += formatted("{}\n{}\n{}", tally_text(results.total), report.headline(),
                            indented(report.problem(), ""));
  if (folder) folder->write(report);
  return summary;
}

std::optional<ReportFolder> folder_for(const PluginOptions& options) {
  if (options.out.empty()) return std::nullopt;
  return ReportFolder(options.out, {kLinkedPlugin, options.settings});
}

}  // namespace

Summary check_plugin(RegisterPlugin register_plugin, const PluginOptions& options) {
  std::optional<ReportFolder> folder = folder_for(options);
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
  return summary_of(std::move(results), *make(), folder);
}

Summary replay_on_plugin(RegisterPlugin register_plugin, const std::string& path,
                         const PluginOptions& options) {
  const Properties properties = all_properties();
  std::optional<ReportFolder> folder = folder_for(options);
  const auto backend = linked_plugin(TENSORVET_ABI_VERSION, register_plugin, options.settings);
  Results results{
      {kLinkedPlugin, options.settings}, backend->capabilities().description, 0, options.strict};
  for (const Path& file : find_case_files({path})) {
    const CaseFile stored = load_case_file(file);
    at_place(file.string(),
             [&] { replay_case(properties, file, stored, *backend, results.backend, results); });
  }
  results.complete = true;
  return summary_of(std::move(results), *backend, folder);
}

}  // namespace tensorvet
