#include "targets/cli/conclusion.hpp"

#include <algorithm>

#include "targets/cli/console.hpp"
#include "triage/explain.hpp"

namespace tensorvet::cli {
namespace {

constexpr size_t kShownReasons = 3;
constexpr size_t kShownSubjects = 8;  // The reports have the strength of each.
constexpr size_t kShownFiles = 5;
constexpr size_t kShownRanges = 8;

std::string commonest_reasons(const Results& results) {
  std::vector<std::pair<uint64_t, std::string>> reasons;
  reasons.reserve(results.unsupported_reasons.size());
  for (const auto& [reason, count] : results.unsupported_reasons)
    reasons.emplace_back(count, reason);
  std::ranges::sort(reasons, std::greater());
  reasons.resize(std::min(reasons.size(), kShownReasons));
  return joined(reasons, "", [](const auto& reason) {
    return formatted("  {} unsupported: {}\n", with_commas(reason.first), printable(reason.second));
  });
}

std::string lines_text(const LineCoverage& coverage) {
  std::string text;
  size_t files = 0;
  for (const auto& [file, lines] : coverage) {
    if (++files > kShownFiles) return text + "  The reports have the lines of the other files.\n";
    text += formatted("  Kernels of {}: {}\n", printable(Path(file).filename().string()),
                      coverage_text(lines, kShownRanges));
  }
  return text;
}

std::string model_text(const ModelCoverage& model) {
  std::string text =
      formatted("{}, on {}\n", judged_text(model), counted(model.inputs.size(), "input"));
  for (const auto& [reason, count] : model.unjudged_reasons)
    text += formatted("  {} unjudged: {}\n", with_commas(count), printable(reason));
  if (!model.sampled_nodes.empty())
    text += formatted("  {} judged by a sample of the elements\n",
                      counted(model.sampled_nodes.size(), "node"));
  for (const std::string& note : model.notes) text += indented(note, "  ");
  if (model.drift) text += drift_text(*model.drift);
  if (!model.first_lesser_node.empty()) {
    text += formatted(
        "The node that matters is {}\n  {} comes before it, and is wrong in a lesser way\n",
        printable(model.first_wrong_node), printable(model.first_lesser_node));
  } else if (!model.first_wrong_node.empty()) {
    text += formatted("The first wrong node is {}\n", printable(model.first_wrong_node));
  }
  return text;
}

}  // namespace

void print_findings(const Report& report, const Path& out) {
  for (const Group& group : report.groups) {
    const Finding& finding = group.lead();
    if (!finding.accepted.empty()) continue;
    const std::string id = finding.id();
    print(formatted("\n{}{}{}",
                    coloured(id, report.results.fails(finding) ? Colour::red : Colour::yellow),
                    explain_finding(finding).substr(id.size()) + explain_group(group),
                    indented(joined(commands_for(finding, out), "\n"), "  ")));
    if (const Path reproducer = reproducer_path(finding); !reproducer.empty())
      print(formatted("  without tensorvet: {}{}\n", reproducer.extension() == ".sh" ? "sh " : "",
                      printable((out / reproducer).string())));
    if (!finding.why_no_reproducer.empty())
      print(formatted("  no reproducer: {}\n", printable(finding.why_no_reproducer)));
  }
  for (const Gap& gap : report.gaps) {
    if (gap.accepted.empty())
      print(formatted("\n{}{}", coloured(gap.id, Colour::yellow),
                      account_of(gap).substr(gap.id.size())));
  }
}

void print_targets(const Report& report) {
  if (!report.results.fuzzing) return;
  std::vector<Strings> rows{{"target", "executions", "edges", "findings"}};
  for (const FuzzedTarget& target : report.results.fuzzing->targets) {
    rows.push_back({target.name, with_commas(target.executions), with_commas(target.edges),
                    with_commas(count_from(target.name, report.findings))});
  }
  print("\n" + table(rows, "lrrr"));
}

void print_totals(const Results& results) {
  print(formatted("\n{}\n", effort_text(results)));
  // Why a program is unsupported is told at the end.
  if (!results.launches)
    print(results.model ? model_text(*results.model) : commonest_reasons(results));
  if (!results.wrong_alone.empty()) {
    print(formatted(
        "  Cases were undetermined where one of their steps is wrong alone; it has a finding: {}\n",
        joined(results.wrong_alone, ", ", [](const auto& each) { return printable(each.first); })));
  }
  uint64_t too_slow = 0;
  for (const auto& [subject, tally] : results.by_subject) {
    for (const auto& [input, count] : tally.strength.too_slow) too_slow += count;
    const std::string strength = tally.strength.text();
    const bool is_shown =
        results.by_subject.size() <= kShownSubjects || tally.strength.without_reference > 0;
    if (is_shown && !results.model && !strength.empty())
      print(formatted("  {}: {}\n", printable(subject), strength));
  }
  if (too_slow > 0)
    print(formatted("  Too slow or too large for the backend: {}\n",
                    printable(too_slow_text(results))));
  if (results.total.skipped > too_slow) print("  Cases like a known crash or hang were skipped.\n");
  print(lines_text(results.coverage));
}

ExitStatus conclude(const Report& report, const Path& out, const std::string& unwritten) {
  const std::string problem = report.problem();
  const Colour colour = report.failing() > 0                     ? Colour::red
                        : report.is_clean() && unwritten.empty() ? Colour::green
                                                                 : Colour::yellow;
  if (!report.not_reached.empty())
    print(formatted("  Not reached: {}\n", printable(report.not_reached_text())));
  if (const std::string verdict = report.verdict_on_a_solution(); !verdict.empty())
    print(verdict + ".\n");
  print(formatted("{}. {}\n", coloured(report.headline(), colour),
                  unwritten.empty() ? formatted("The report is {}, and as a page {}",
                                                printable((out / "report.json").string()),
                                                printable((out / "report.html").string()))
                                    : "There is no report."));
  if (!problem.empty() && problem != unwritten) say("tensorvet: " + problem);
  if (!unwritten.empty()) {
    say("tensorvet: " + unwritten);
    return kCouldNotRun;
  }
  if (report.failing() > 0) return kFindings;
  if (report.open_gaps() > 0) {
    const Gap& first = *std::ranges::find(report.gaps, "", &Gap::accepted);
    say(formatted("tensorvet: no evidence for {}{}", first.topic,
                  report.open_gaps() > 1 ? ", and more" : ""));
  }
  return report.is_clean() ? kNothingFound : kCouldNotRun;
}

std::string failure_to(const std::function<void()>& write) {
  try {
    write();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

}  // namespace tensorvet::cli
