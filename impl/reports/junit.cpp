#include <algorithm>
#include <set>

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
    return {finding.id(), "failure", finding.failure.summary, account_of(Group{{&finding}})};
  const std::string& why = finding.accepted.empty() ? finding.failure.summary : finding.accepted;
  return {finding.id(), "skipped", formatted("{}: {}", report.standing_of(finding), why)};
}

TestCase test_of(const Report& report, const ReplayedCase& replayed, const std::string& name) {
  if (replayed.tally.passed > 0 && !replayed.proves_nothing) return {name};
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
  if (const std::string problem = report.problem(); !problem.empty())
    tests.push_back({"the run", "error", problem});
  for (const Gap& gap : report.gaps) {
    tests.push_back(
        gap.accepted.empty()
            ? TestCase{gap.id, "error", formatted("{}: {}", gap.topic, gap.reason), account_of(gap)}
            : TestCase{gap.id, "skipped", "known: " + gap.accepted});
  }
  std::map<std::string, int> namesakes;
  for (const ReplayedCase& replayed : results.replayed) ++namesakes[replayed.name()];
  for (const ReplayedCase& replayed : results.replayed)
    tests.push_back(test_of(report, replayed,
                            namesakes[replayed.name()] > 1 ? replayed.path : replayed.name()));
  if (!results.replayed.empty()) return tests;
  for (const Finding& finding : report.findings) tests.push_back(test_of(report, finding));
  for (const auto& [subject, tally] : results.by_subject) {
    // One that failed is there by its findings.
    if (tally.all.failed == 0)
      tests.push_back(
          {subject, tally.all.passed > tally.all.vacuous ? "" : "skipped", tally_text(tally.all)});
  }
  return tests;
}

// A CI server keeps one history for each name.
std::vector<TestCase> with_unique_names(std::vector<TestCase> tests) {
  std::set<std::string> taken;
  for (TestCase& test : tests) {
    const std::string first = test.name;
    for (int copy = 2; !taken.insert(test.name).second; ++copy)
      test.name = formatted("{} ({})", first, copy);
  }
  return tests;
}

}  // namespace

std::string as_junit(const Report& report) {
  const std::vector<TestCase> tests = with_unique_names(tests_of(report));
  const auto with = [&](std::string_view outcome) {
    return std::ranges::count(tests, outcome, &TestCase::outcome);
  };
  const std::string suite = as_markup_text("tensorvet " + report.results.backend.name);
  const std::string counts =
      formatted(R"(name="{}" tests="{}" failures="{}" errors="{}" time="{:.3f}")", suite,
                tests.size(), with("failure"), with("error"), report.results.seconds);
  // Jenkins's schema has no count of skipped tests on the outer element.
  std::string xml = formatted(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n<testsuite {0} "
      "skipped=\"{2}\">\n"
      "<properties><property name=\"format\" value=\"{1}\"/></properties>\n",
      counts, kReportFormat, with("skipped"));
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
