#include "harness/report.hpp"

#include <algorithm>

#include "formats/json.hpp"
#include "harness/case_file.hpp"

namespace tensorvet {
namespace {

Json tally_json(const Tally& tally) {
  return {{"passed", tally.passed},
          {"failed", tally.failed},
          {"unsupported", tally.unsupported},
          {"undetermined", tally.undetermined},
          {"skipped", tally.skipped}};
}

std::string explanation_of(const Finding& finding) {
  if (!finding.origin.empty()) return "";
  return finding.explanation() + (finding.clue.empty() ? "" : "; " + finding.clue);
}

Json finding_json(const Finding& finding) {
  return {{"id", finding.id()},
          {"kind", name_of(finding.failure.kind)},
          {"property", finding.the_case.property},
          {"ops", ops_of(finding.the_case)},
          {"dtypes", dtypes_of(finding.the_case).names()},
          {"summary", finding.failure.summary},
          {"case", case_path(finding).string()},
          {"needs", finding.cause.traits.names()},
          {"details", finding.needed_details.names()},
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
          {"reproducer", finding.reproducer}};
}

Json coverage_json(const ModelCoverage& model) {
  return {{"file", model.file},
          {"nodes", model.nodes},
          {"judged_nodes", model.judged_nodes},
          {"judged_share", model.judged_share()},
          {"missing_operators", model.missing_operators},
          {"unjudged_reasons", model.unjudged_reasons},
          {"first_wrong_node", model.first_wrong_node},
          {"inputs", model.inputs},
          {"notes", model.notes}};
}

Json report_json(const Results& results, const std::vector<Finding>& findings) {
  Json report{{"format", kReportFormat},
              {"backend", results.backend.name},
              {"description", results.description},
              {"settings", results.backend.settings},
              {"seed", results.seed},
              {"strict", results.strict},
              {"complete", results.complete},
              {"seconds", results.seconds},
              {"cases", tally_json(results.total)},
              {"vacuous_passes", results.total.vacuous},
              {"elements",
               {{"judged", results.total.judged_elements},
                {"undetermined", results.total.undetermined_elements}}},
              {"findings", Json::array()},
              {"known", Json::array()},
              {"known_now_passing", results.known_now_passing},
              {"subjects", Json::object()},
              {"unsupported_reasons", results.unsupported_reasons},
              {"wrong_alone", Json::object()}};
  if (!results.error.empty()) report["error"] = results.error;
  if (results.model) report["model"] = coverage_json(*results.model);
  for (const Finding& finding : findings) {
    Json entry = finding_json(finding);
    if (!finding.accepted.empty()) entry["reason"] = finding.accepted;
    report[finding.accepted.empty() ? "findings" : "known"].push_back(std::move(entry));
  }
  for (const auto& [name, tally] : results.by_subject) report["subjects"][name] = tally_json(tally);
  for (const auto& [op, graphs] : results.wrong_alone)
    report["wrong_alone"][op] = {{"graphs", graphs.count}, {"example", graphs.example}};
  return report;
}

}  // namespace

Path case_path(const Finding& finding) { return Path("findings") / finding.id() / "case.json"; }

ReportWriter::ReportWriter(Path folder) : folder_(std::move(folder)) { make_folder(folder_); }

void ReportWriter::write(const Results& results, const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    const Path path = case_path(finding);
    const std::string note =
        formatted("{}: {}", name_of(finding.failure.kind), finding.failure.summary);
    std::string text = write_case_file(
        {finding.the_case, note, finding.backend, finding.repeats, finding.needed_details.names()});
    Written& written =
        cases_.try_emplace(path, Written{{}, std::filesystem::exists(folder_ / path)})
            .first->second;
    if (written.text != text) write_file(folder_ / path, text);
    written.text = std::move(text);
  }
  write_file(folder_ / "report.json", json_text(report_json(results, findings), 2) + "\n");

  // A finding of this run is withdrawn when a more general one turns up.
  std::erase_if(cases_, [&](const auto& entry) {
    const auto& [path, written] = entry;
    if (std::ranges::find(findings, path, case_path) != findings.end()) return false;
    if (!written.was_there_before) {
      std::error_code ignored;
      std::filesystem::remove(folder_ / path, ignored);
      std::filesystem::remove(folder_ / path.parent_path(), ignored);
    }
    return true;
  });
}

void write_fuzz_report(const FuzzOptions& options, const FuzzResults& results) {
  Tally tally;
  Json targets = Json::array();
  for (const FuzzedTarget& target : results.targets) {
    tally.failed += target.findings;
    tally.passed += target.executions - std::min(target.findings, target.executions);
    targets.push_back({{"name", target.name},
                       {"executions", target.executions},
                       {"edges", target.edges},
                       {"findings", target.findings},
                       {"error", target.error}});
  }
  Json findings = Json::array();
  for (const FuzzFinding& finding : results.findings) {
    findings.push_back({{"id", finding.id},
                        {"kind", name_of(finding.failure.kind)},
                        {"property", finding.target},
                        {"ops", finding.ops},
                        {"dtypes", finding.dtypes},
                        {"summary", finding.failure.summary},
                        {"case", finding.case_file.string()},
                        {"input", finding.input.string()},
                        {"repeats", finding.repeats}});
  }
  const Json report{{"format", kReportFormat},
                    {"backend", "cuda-host"},
                    {"engine", name_of(options.engine)},
                    {"seed", options.seed},
                    {"complete", results.complete},
                    {"seconds", results.seconds},
                    {"cases", tally_json(tally)},
                    {"findings", findings},
                    {"targets", targets}};
  write_file(options.out / "report.json", json_text(report, 2) + "\n");
}

}  // namespace tensorvet
