#include "base/json.hpp"
#include "case/bodies.hpp"
#include "reports/report.hpp"

namespace tensorvet {
namespace {

Json counts_json(const Tally& tally) {
  return {{"passed", tally.passed},
          {"failed", tally.failed},
          {"unsupported", tally.unsupported},
          {"undetermined", tally.undetermined},
          {"skipped", tally.skipped}};
}

Json strength_json(const Strength& strength) {
  return {{"largest_input", strength.largest_input},
          {"longest_axis", strength.longest_axis},
          {"typical_bound", strength.typical_widths()},
          {"largest_error", strength.largest_share},
          {"sampled", strength.sampled},
          {"partly_run",
           {{"cases", strength.partly_run},
            {"blocks", strength.blocks},
            {"blocks_run", strength.blocks_run}}},
          {"without_reference", strength.without_reference},
          {"undetermined", strength.undetermined},
          {"too_slow", strength.too_slow}};
}

std::string explanation_of(const Finding& finding) {
  if (!finding.knows_its_needs()) return "";
  return finding.explanation() + (finding.clue.empty() ? "" : "; " + finding.clue);
}

// Of a fused kernel, those of its spec.
Strings operators_in(const Case& the_case) { return ops_of(inlined_forward(the_case)); }

Json group_json(const Group& group) {
  Json json{{"cause", group.cause}, {"ops", group.ops()}, {"findings", Json::array()}};
  for (const Finding* member : group.members) json["findings"].push_back(member->id());
  if (const std::string id = cause_id(group.lead()); !id.empty()) json["id"] = id;
  return json;
}

Json finding_json(const Finding& finding) {
  Strings reproducer;
  for (const auto& file : finding.reproducer) reproducer.push_back(file.first);
  Json json{{"id", finding.id()},
            {"kind", name_of(finding.failure.kind)},
            {"property", finding.the_case.property},
            {"ops", operators_in(finding.the_case)},
            {"dtypes", dtypes_of(finding.the_case).names()},
            {"summary", finding.failure.summary},
            {"case", case_path(finding).string()},
            {"needs", finding.cause.edge_conditions.keys()},
            {"details", finding.needed_conditions.keys()},
            {"tails", finding.tails},
            {"explanation", explanation_of(finding)},
            {"nodes", finding.nodes},
            {"repeats", finding.repeats},
            {"failing_cases", finding.cases},
            {"first_case", finding.first_case},
            {"seen_in", finding.seen_in.names()},
            {"backend", finding.backend.name},
            {"settings", finding.backend.settings},
            {"remark", finding.remark},
            {"output", finding.failure.detail},
            {"reproducer", reproducer}};
  if (!finding.why_no_reproducer.empty()) json["why_no_reproducer"] = finding.why_no_reproducer;
  if (finding.relapse) json["spread_to"] = (folder_of(finding) / kRelapseFile).string();
  if (finding.fuzzed) json["input"] = input_path(finding).string();
  return json;
}

// JSON has no infinity, so the error of a result that is not finite is null.
Json drift_json(const Drift& drift) {
  Json nodes = Json::array();
  for (const NodeDrift& it : drift.nodes)
    nodes.push_back({{"node", it.node},
                     {"op", it.op},
                     {"added", it.added},
                     {"error", it.error},
                     {"cause", it.cause}});
  return {{"original", drift.original}, {"output_errors", drift.output_errors}, {"nodes", nodes}};
}

Json coverage_json(const ModelCoverage& model) {
  return {{"file", model.file},
          {"nodes", model.nodes},
          {"judged_nodes", model.judged_nodes},
          {"judged_share", model.judged_share},
          {"sampled_nodes", model.sampled_nodes},
          {"missing_operators", model.missing_operators},
          {"unjudged_reasons", model.unjudged_reasons},
          {"first_wrong_node", model.first_wrong_node},
          {"first_lesser_node", model.first_lesser_node},
          {"inputs", model.inputs},
          {"notes", model.notes},
          {"drift", model.drift ? drift_json(*model.drift) : Json()}};
}

Json targets_json(const Fuzzing& fuzzing, const std::vector<Finding>& findings) {
  Json targets = Json::array();
  for (const FuzzedTarget& target : fuzzing.targets) {
    targets.push_back({{"name", target.name},
                       {"executions", target.executions},
                       {"edges", target.edges},
                       {"findings", count_from(target.name, findings)},
                       {"error", target.error}});
  }
  return targets;
}

Json report_json(const Report& whole) {
  const Results& results = whole.results;
  const std::vector<Finding>& findings = whole.findings;
  Json report{{"format", kReportFormat},
              {"backend", results.backend.name},
              {"description", results.description},
              {"settings", results.backend.settings},
              {"seed", results.seed},
              {"strict", results.strict},
              {"complete", results.complete},
              {"clean", whole.is_clean()},
              {"seconds", results.seconds},
              {"cases", counts_json(results.total)},
              {"vacuous_passes", results.total.vacuous},
              {"elements",
               {{"judged", results.total.judged_elements},
                {"undetermined", results.total.undetermined_elements}}},
              {"findings", Json::array()},
              {"known", Json::array()},
              {"groups", Json::array()},
              {"gaps", Json::array()},
              {"known_gaps", Json::array()},
              {"not_reached", whole.not_reached},
              {"known_now_passing", results.known_now_passing},
              {"subjects", Json::object()},
              {"strength", Json::object()},
              {"matrix", Json::object()},
              {"unsupported_reasons", results.unsupported_reasons},
              {"wrong_alone", Json::object()}};
  if (!results.error.empty()) report["error"] = results.error;
  if (results.model) report["model"] = coverage_json(*results.model);
  if (const std::string verdict = whole.verdict_on_a_solution(); !verdict.empty())
    report["verdict"] = verdict;
  if (results.launches) report["launches"] = *results.launches;
  for (const auto& [file, lines] : results.coverage)
    report["lines"][file] = {{"run", lines_that(true, lines)},
                             {"never_run", lines_that(false, lines)}};
  if (results.shard) report["shard"] = {results.shard->number, results.shard->count};
  if (results.fuzzing) {
    report["engine"] = results.fuzzing->engine;
    report["targets"] = targets_json(*results.fuzzing, findings);
  }
  for (const Finding& finding : findings) {
    Json entry = finding_json(finding);
    if (!finding.accepted.empty()) entry["reason"] = finding.accepted;
    report[finding.accepted.empty() ? "findings" : "known"].push_back(std::move(entry));
  }
  for (const Group& group : whole.groups) {
    if (!group.cause.empty()) report["groups"].push_back(group_json(group));
  }
  for (const Gap& gap : whole.gaps) {
    Json entry{
        {"id", gap.id}, {"topic", gap.topic}, {"summary", gap.reason}, {"remedy", gap.remedy}};
    if (!gap.accepted.empty()) entry["reason"] = gap.accepted;
    report[gap.accepted.empty() ? "gaps" : "known_gaps"].push_back(std::move(entry));
  }
  for (const auto& [name, tally] : results.by_subject) {
    report["subjects"][name] = counts_json(tally.all);
    report["strength"][name] = strength_json(tally.strength);
    for (const auto& [dtype, cell] : tally.by_dtype)
      report["matrix"][name][std::string(name_of(dtype))] = counts_json(cell);
  }
  for (const auto& [op, graphs] : results.wrong_alone)
    report["wrong_alone"][op] = {{"graphs", graphs.count}, {"example", graphs.example}};
  return report;
}

}  // namespace

std::string as_json(const Report& report) { return json_text(report_json(report), 2) + "\n"; }

}  // namespace tensorvet
