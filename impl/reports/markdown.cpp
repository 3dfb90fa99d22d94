#include <algorithm>

#include "reports/report.hpp"
#include "triage/explain.hpp"

// Text from a backend or a file appears only as code, where no dialect finds links or markup.

namespace tensorvet {
namespace {

// GitHub drops a job's summary that is over 1 MiB.
constexpr size_t kMostSummarisedFindings = 50;
constexpr size_t kMostCodeBytes = 4000;

constexpr const char* kFindingsHeading =
    "\n### Findings\n\nRun a command from the folder in which the run was made. `findings/` is in "
    "the report's folder.\n";

std::string ticks_around(std::string_view text, size_t least) {
  size_t run = 0;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    least = std::max(least, run + 1);
  }
  std::string ticks(least, '`');
  return ticks;
}

std::string code_span(std::string_view text) {
  const std::string shown = printable(text.substr(0, kMostCodeBytes));
  const std::string ticks = ticks_around(shown, 1);
  return formatted("{0}{1}{2}{1}{0}", ticks, ticks.size() > 1 || shown.empty() ? " " : "", shown);
}

std::string code_block(std::string_view text) {
  const std::string shown = indented(text.substr(0, kMostCodeBytes), "");
  return formatted("{0}text\n{1}{0}\n", ticks_around(shown, 3), shown);
}

std::string findings_markdown(const Report& report) {
  std::string failing;
  std::string others;
  size_t shown = 0;
  size_t listed = 0;
  for (const Group& group : report.groups) {
    const Finding& finding = group.lead();
    if (report.results.fails(finding) && shown < kMostSummarisedFindings) {
      ++shown;
      failing += "\n" + code_block(account_of(group));
    } else if (listed < kMostSummarisedFindings) {
      ++listed;
      others += formatted(
          "- {} ({}): {}\n", code_span(finding.id()), report.standing_of(finding),
          code_span(finding.accepted.empty() ? finding.failure.summary : finding.accepted));
    }
  }
  if (const size_t rest = report.groups.size() - shown - listed; rest > 0)
    others += formatted("- {} more are in `report.html`\n", with_commas(rest));
  return (failing.empty() ? "" : kFindingsHeading + failing) +
         (others.empty() ? "" : "\n### Other findings\n\n" + others);
}

std::string gaps_markdown(const Report& report) {
  if (report.gaps.empty()) return "";
  std::vector<Gap> gaps = report.gaps;
  std::ranges::sort(gaps, {}, [](const Gap& it) { return std::pair(!it.accepted.empty(), it.id); });
  std::string text = "\n### Gaps\n\nThe run has no evidence that these are right.\n\n";
  for (const Gap& gap : std::span(gaps).first(std::min(gaps.size(), kMostSummarisedFindings))) {
    text += formatted(
        "- {} ({}): {}\n", code_span(gap.id), gap.accepted.empty() ? "new" : "known",
        code_span(gap.accepted.empty() ? formatted("{}: {}. {}", gap.topic, gap.reason, gap.remedy)
                                       : gap.accepted));
  }
  if (gaps.size() > kMostSummarisedFindings)
    text += formatted("- {} more are in `report.html`\n",
                      with_commas(gaps.size() - kMostSummarisedFindings));
  return text;
}

}  // namespace

std::string as_markdown(const Report& report) {
  const Results& results = report.results;
  std::string text =
      formatted("## tensorvet on {}: {}\n\n", code_span(results.backend.name), report.headline());
  if (const std::string problem = report.problem(); !problem.empty())
    text += formatted("**This run is not clean:** {}\n\n", code_span(problem));
  for (const auto& [name, value] : report.facts())
    text += formatted("- {}: {}\n", name, code_span(value));
  if (!results.known_now_passing.empty()) {
    text += formatted("- Known, and now passing: {}\n",
                      joined(results.known_now_passing, ", ", code_span));
  }
  return text + gaps_markdown(report) + findings_markdown(report);
}

}  // namespace tensorvet
