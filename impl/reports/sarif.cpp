#include <cctype>

#include "base/json.hpp"
#include "reports/report.hpp"
#include "reports/source_lines.hpp"
#include "triage/explain.hpp"

// SARIF 2.1.0, within what GitHub's code scanning takes.

namespace tensorvet {
namespace {

constexpr size_t kMostMessageBytes = 4000;
constexpr std::string_view kGapRule = "gap";

// In the order of Kind.
constexpr std::array<std::string_view, 12> kDescriptions{
    "The code crashes",
    "An access of memory is out of bounds, misaligned, or missing",
    "Threads race, or disagree on a barrier",
    "The code never ends",
    "A result has a wrong value",
    "A result has the wrong shape",
    "A result has the wrong dtype",
    "State is lost or changed",
    "The same inputs give other bits",
    "A valid call fails",
    "A result is less accurate than rounding explains",
    "A result differs where the specification is silent"};
static_assert(kDescriptions.size() == static_cast<size_t>(Kind::convention) + 1);

// Braces would be placeholders, and "[a](b)" a link.
Json message_of(std::string_view text) {
  std::string escaped;
  for (const char c : joined(split(text.substr(0, kMostMessageBytes), "\n"), "\n", printable)) {
    if (c == '{' || c == '}') escaped += c;
    if (c == '[' || c == ']' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return {{"text", escaped}};
}

std::string percent_encoded(std::string_view path) {
  return joined(path, "", [](unsigned char c) {
    const bool is_plain =
        std::isalnum(c) != 0 ||
        std::string_view("/-._~").find(static_cast<char>(c)) != std::string_view::npos;
    return is_plain ? std::string(1, static_cast<char>(c)) : formatted("%{:02X}", c);
  });
}

Json location_of(const SourceLine& line) {
  const Path path = path_in_project(line.file);
  Json artifact{{"uri", (path.is_absolute() ? "file://" : "") + percent_encoded(path.native())}};
  if (path.is_relative()) artifact["uriBaseId"] = "%SRCROOT%";
  return {
      {"physicalLocation",
       {{"artifactLocation", artifact}, {"region", {{"startLine", std::max(line.number, 1U)}}}}}};
}

// GitHub refuses a result that has no location.
SourceLine start_of_what_was_checked(const Results& results) {
  return {results.model ? results.model->file : results.backend.name, 1};
}

Json result_of(std::string_view rule, std::string_view level, const std::string& id,
               const std::string& message, const std::vector<SourceLine>& lines) {
  Json result{{"ruleId", rule},
              {"level", level},
              {"message", message_of(message)},
              {"locations", Json::array({location_of(lines.front())})},
              {"partialFingerprints", {{"tensorvetId/v1", id}}}};
  for (size_t i = 1; i < lines.size(); ++i) {
    Json related = location_of(lines[i]);
    related["id"] = i;
    result["relatedLocations"].push_back(std::move(related));
  }
  return result;
}

Json result_of(const Finding& finding, const Results& results) {
  std::vector<SourceLine> lines = cited_lines(finding, results);
  const SourceLine* definition = definition_for(finding, results);
  if (lines.empty())
    lines = {definition != nullptr ? *definition : start_of_what_was_checked(results)};
  // A viewer may show only the first sentence.
  std::string message = finding.failure.summary + ".\n\n" + explain_case(finding.the_case);
  if (finding.knows_its_needs()) message += formatted("It needs: {}.\n", finding.explanation());
  if (!finding.clue.empty()) message += formatted("A clue: {}.\n", finding.clue);
  return result_of(name_of(finding.failure.kind), results.fails(finding) ? "error" : "note",
                   finding.id(), message + "Its id is " + finding.id() + ".", lines);
}

Json rules_json() {
  Json rules = Json::array();
  const auto add = [&](std::string_view id, std::string_view description) {
    const Json text{{"text", description}};
    rules.push_back(
        {{"id", id}, {"shortDescription", text}, {"fullDescription", text}, {"help", text}});
  };
  for (size_t kind = 0; kind < kDescriptions.size(); ++kind)
    add(name_of(static_cast<Kind>(kind)), kDescriptions[kind]);
  add(kGapRule, "The run has no evidence that this is right");
  return rules;
}

}  // namespace

std::string as_sarif(const Report& report) {
  const Results& results = report.results;
  Json listed = Json::array();
  // GitHub would mark a known finding too, whatever suppressed it.
  for (const Finding& finding : report.findings) {
    if (finding.accepted.empty()) listed.push_back(result_of(finding, results));
  }
  for (const Gap& gap : report.gaps) {
    if (!gap.accepted.empty()) continue;
    listed.push_back(result_of(kGapRule, "warning", gap.id,
                               formatted("{}: {}. {}", gap.topic, gap.reason, gap.remedy),
                               {start_of_what_was_checked(results)}));
  }
  const std::string problem = report.problem();
  Json invocation{{"executionSuccessful", problem.empty()}};
  if (!problem.empty())
    invocation["toolExecutionNotifications"].push_back(
        {{"level", "error"}, {"message", message_of(problem)}});
  const Json run{{"tool",
                  {{"driver",
                    {{"name", "tensorvet"},
                     {"semanticVersion", TENSORVET_VERSION},
                     {"rules", rules_json()}}}}},
                 // Its category. An upload replaces only the results of the same one.
                 {"automationDetails", {{"id", formatted("tensorvet/{}/", results.backend.name)}}},
                 {"invocations", Json::array({invocation})},
                 {"results", listed},
                 {"properties", {{"format", kReportFormat}}}};
  const Json log{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                 {"version", "2.1.0"},
                 {"runs", Json::array({run})}};
  return json_text(log, 2) + "\n";
}

}  // namespace tensorvet
