#include <algorithm>

#include "reports/report.hpp"

namespace tensorvet {
namespace {

struct TestCase {
  std::string name;
  std::string_view outcome;  // "failure", "error" or "skipped". Empty for a pass.
  std::string message;
  std::string text;
};

TestCase test_of(const Report& report, const Finding& finding) {
  if (report.results.fails(finding))
    return {finding.id(), "failure", finding.failure.summary, account_of(finding)};
  const std::string& why = finding.accepted.empty() ? finding.failure.summary : finding.accepted;
  return {finding.id(), "skipped", formatted("{}: {}", report.standing_of(finding), why)};
}

TestCase test_of(const Report& report, const ReplayedCase& replayed) {
  // A finding's own file is findings/ID/case.json.
  const Path path = replayed.path;
  const std::string name = path.stem() == "case" && path.has_parent_path()
                               ? path.parent_path().filename().string()
                               : path.stem().string();
  if (replayed.tally.passed > 0) return {name};
  const auto finding = std::ranges::find(report.findings, replayed.finding, &Finding::id);
  if (finding != report.findings.end()) {
    TestCase test = test_of(report, *finding);
    test.name = name;
    return test;
  }
  // It may have been grouped under another finding.
  if (replayed.tally.failed > 0 && report.failing() > 0) return {name, "failure", replayed.summary};
  return {name, "skipped", replayed.summary.empty() ? "undetermined" : replayed.summary};
}

std::vector<TestCase> tests_of(const Report& report) {
  const Results& results = report.results;
  std::vector<TestCase> tests;
  if (const std::string problem = results.shortfall(); !problem.empty())
    tests.push_back({"the run", "error", problem});
  for (const ReplayedCase& replayed : results.replayed) tests.push_back(test_of(report, replayed));
  if (!results.replayed.empty()) return tests;
  for (const Finding& finding : report.findings) tests.push_back(test_of(report, finding));
  for (const auto& [subject, tally] : results.by_subject) {
    // One that failed is there by its findings.
    if (tally.all.failed == 0)
      tests.push_back({subject, tally.all.passed > 0 ? "" : "skipped", tally_text(tally.all)});
  }
  return tests;
}

}  // namespace

std::string as_junit(const Report& report) {
  const std::vector<TestCase> tests = tests_of(report);
  const auto with = [&](std::string_view outcome) {
    return std::ranges::count(tests, outcome, &TestCase::outcome);
  };
  const std::string suite = as_markup_text("tensorvet " + report.results.backend.name);
  const std::string counts = formatted(
      R"(name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")", suite,
      tests.size(), with("failure"), with("error"), with("skipped"), report.results.seconds);
  std::string xml = formatted(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n<testsuite {0}>\n"
      "<properties><property name=\"format\" value=\"{1}\"/></properties>\n",
      counts, kReportFormat);
  for (const TestCase& test : tests) {
    xml += formatted(R"(<testcase classname="{}" name="{}">)", suite, as_markup_text(test.name));
    if (!test.outcome.empty()) {
      xml += formatted(R"(<{0} message="{1}">{2}</{0}>)", test.outcome,
                       as_markup_text(test.message), as_markup_text(test.text));
    }
    xml += "</testcase>\n";
  }
  return xml + "</testsuite>\n</testsuites>\n";
}

}  // namespace tensorvet
