#include "reports/report.hpp"

#include <algorithm>

#include "judge/diagnosis.hpp"
#include "search/gaps.hpp"
#include "triage/explain.hpp"

namespace tensorvet {

Report::Report(const Results& its_results, const std::vector<Finding>& its_findings)
    : results(its_results),
      findings(its_findings),
      groups(groups_of(findings, std::bind_front(&Report::standing_of, this))),
      gaps(gaps_of(results, findings)) {
  if (results.has_ended) not_reached = tensorvet::not_reached(results, gaps);
}

uint64_t Report::open_gaps() const { return std::ranges::count(gaps, "", &Gap::accepted); }

std::string Report::problem() const {
  if (std::string shortfall = results.shortfall(); !shortfall.empty()) return shortfall;
  const bool has_evidence =
      results.evidence.empty()
          ? results.total.judged() > 0 ||
                std::ranges::any_of(results.replayed,
                                    [](const ReplayedCase& it) { return it.evidence.telling > 0; })
          : std::ranges::any_of(results.evidence,
                                [](const auto& each) { return each.second.telling > 0; });
  // A gap says why, and whoever accepts it has been told.
  if (has_evidence || failing() > 0 || !gaps.empty()) return "";
  return results.total.judged() == 0 ? "no case was judged"
                                     : "no case passed that could have failed";
}

std::string Report::not_reached_text() const {
  constexpr size_t kNamedTopics = 6;
  const size_t named = std::min(not_reached.size(), kNamedTopics);
  const std::string text = joined(std::span(not_reached).first(named));
  return named == not_reached.size()
             ? text
             : formatted("{}, and {} more", text, with_commas(not_reached.size() - named));
}

uint64_t Report::failing() const {
  return std::ranges::count_if(groups, [&](const Group& it) { return results.fails(it.lead()); });
}

std::string_view Report::standing_of(const Finding& finding) const {
  if (results.fails(finding)) return "new";
  return finding.accepted.empty() ? "convention" : "known";
}

std::string Report::headline() const {
  const uint64_t known =
      std::ranges::count_if(groups, [](const Group& it) { return !it.lead().accepted.empty(); });
  std::string text = counted(failing(), known == 0 ? "finding" : "new finding");
  if (known > 0) text += formatted(", {} known", with_commas(known));
  if (open_gaps() > 0) text += ", " + counted(open_gaps(), "gap");
  if (open_gaps() < gaps.size()) text += ", " + counted(gaps.size() - open_gaps(), "known gap");
  if (const uint64_t conventions = groups.size() - failing() - known; conventions > 0)
    text += formatted(", and {} that only --strict fails", counted(conventions, "convention"));
  return text;
}

std::string Report::verdict_on_a_solution() const {
  if (!results.backend.settings.contains(kAgainstSetting) || !results.replayed.empty()) return "";
  const auto needs_several_calls = [](const Finding& it) {
    return it.the_case.is_a_sequence && it.the_case.steps.size() > 1;
  };
  const auto is_wrong_at = [&](std::string_view kernel) {
    return std::ranges::any_of(findings, [&](const Finding& it) {
      return it.subject == kernel && it.failure.kind != Kind::convention &&
             !needs_several_calls(it);
    });
  };
  const auto is_shown_right_at = [&](std::string_view kernel) {
    const auto found = results.evidence.find({std::string(kernel)});
    return found != results.evidence.end() && found->second.telling > 0;
  };
  if (is_wrong_at(kTaskShape)) return "Wrong at the task's shape";
  const std::string own = is_shown_right_at(kTaskShape) ? "Right at the task's shape"
                                                        : "Not judged at the task's shape";
  if (std::ranges::any_of(findings, needs_several_calls)) return "Wrong from one call to the next";
  if (is_wrong_at(kOtherShapes)) return own + ", and silently wrong at other shapes";
  if (std::ranges::any_of(findings, [](const Finding& it) {
        return it.failure.signature == kOnlyForSpecialInputs;
      }))
    return own + ", and wrong only for NaN or infinite inputs";
  return is_shown_right_at(kOtherShapes) ? own + ", and right at other shapes" : own;
}

std::vector<std::pair<std::string, std::string>> Report::facts() const {
  std::vector<std::pair<std::string, std::string>> facts{{"Backend", results.description}};
  if (const std::string verdict = verdict_on_a_solution(); !verdict.empty())
    facts.emplace_back("Verdict", verdict);
  for (const auto& [key, value] : results.backend.settings)
    facts.emplace_back("Setting", formatted("{}={}", key, value));
  if (results.fuzzing) facts.emplace_back("Engine", results.fuzzing->engine);
  if (const auto& model = results.model) {
    facts.emplace_back("Model", formatted("{}: {}", model->file, judged_text(*model)));
  }
  if (results.replayed.empty()) facts.emplace_back("Seed", std::to_string(results.seed));
  if (const auto& shard = results.shard)
    facts.emplace_back("Shard", formatted("{}/{}", shard->number, shard->count));
  facts.emplace_back("Ran", effort_text(results));
  for (const auto& [file, lines] : results.coverage)
    facts.emplace_back("Kernel lines", formatted("{}: {}", file, coverage_text(lines)));
  if (!not_reached.empty()) facts.emplace_back("Not reached", not_reached_text());
  if (const std::string sizes = too_slow_text(results); !sizes.empty())
    facts.emplace_back("Too slow", sizes);
  return facts;
}

std::string effort_text(const Results& results) {
  return formatted("{}, in {:.1f} s",
                   results.launches ? counted(*results.launches, "kernel") + " launched"
                                    : tally_text(results.total),
                   results.seconds);
}

std::string too_slow_text(const Results& results) {
  constexpr size_t kShownSizes = 4;
  Strings sizes;
  for (const auto& [subject, tally] : results.by_subject) {
    for (const auto& each : tally.strength.too_slow)
      sizes.push_back(formatted("{} at {}", subject, each.first));
  }
  const size_t shown = std::min(sizes.size(), kShownSizes);
  return joined(std::span(sizes).first(shown)) +
         (shown < sizes.size() ? formatted(", and {} more", sizes.size() - shown) : "");
}

std::string drift_text(const Drift& drift) {
  constexpr size_t kShownNodes = 5;
  std::string text = formatted("Against {}, at {}:\n", printable(drift.original),
                               counted(drift.nodes.size(), "node"));
  for (const auto& [name, error] : drift.output_errors)
    text += formatted("  the error of '{}' is {:.3g}\n", printable(name), error);
  const std::vector<NodeDrift> ranked = drift.ranked();
  for (const NodeDrift& it : std::span(ranked).first(std::min(ranked.size(), kShownNodes))) {
    text += formatted("  {} '{}' adds {:.3g}{}{}\n", printable(it.op), printable(it.node), it.added,
                      it.cause.empty() ? "" : ", as ", printable(it.cause));
  }
  return text;
}

std::string judged_text(const ModelCoverage& model) {
  // Rounded down, so that 100% means all.
  return formatted("{} of {} judged ({}%), by their arithmetic", with_commas(model.judged_nodes),
                   counted(model.nodes, "node"), static_cast<int>(100 * model.judged_share));
}

std::string tally_text(const Tally& tally) {
  std::string text = formatted("{}: {} passed, {} failed, {} unsupported, {} undetermined",
                               counted(tally.total(), "case"), with_commas(tally.passed),
                               with_commas(tally.failed), with_commas(tally.unsupported),
                               with_commas(tally.undetermined));
  if (tally.skipped > 0) text += formatted(", {} skipped", with_commas(tally.skipped));
  return text;
}

Path folder_of(const Finding& finding) { return Path("findings") / finding.id(); }

Path input_path(const Finding& finding) { return folder_of(finding) / "input"; }

Path case_path(const Finding& finding) {
  if (finding.has_case()) return folder_of(finding) / "case.json";
  return finding.fuzzed ? input_path(finding) : Path();
}

Path reproducer_path(const Finding& finding) {
  for (const char* name : {"reproduce.sh", "reproduce.py", "reproduce.c"}) {
    if (finding.reproducer.contains(name)) return folder_of(finding) / name;
  }
  return {};
}

Strings commands_for(const Finding& finding, const Path& out) {
  const auto word = [](const Path& path) { return printable(shell_word(path.string())); };
  if (!finding.command.empty()) return {printable(finding.command)};
  // A node that the reference lacks has no case file.
  if (case_path(finding).empty())
    return {formatted("tensorvet check {} --graph {}", word(finding.backend.name),
                      word(finding.origin))};
  Strings commands;
  // What only a sanitizer sees, or only a linked plugin does, has no backend to be replayed on.
  if (finding.backend.can_be_started())
    commands.push_back("tensorvet replay " + word(out / case_path(finding)));
  if (finding.fuzzed && !finding.fuzzed->program.empty())
    commands.push_back(word(finding.fuzzed->program) + " " + word(out / input_path(finding)));
  if (commands.empty())
    commands.push_back("tensorvet replay " + word(out / case_path(finding)) +
                       " --backend PLUGIN.so");
  return commands;
}

std::string explain_group(const Group& group) {
  if (group.cause.empty()) return "";
  std::string text = formatted("  cause: {}\n", group.cause);
  if (group.members.size() > 1) {
    const auto id = [](const Finding* member) { return member->id(); };
    text += formatted("  in: {}\n  also: {}\n", printable(joined(group.ops())),
                      joined(std::span(group.members).subspan(1), ", ", id));
  }
  if (const Diagnosis* diagnosis = find_diagnosis(group.lead().failure.diagnosis))
    text += formatted("  if that is by design, {}, or accept {} with --known\n", diagnosis->remedy,
                      cause_id(group.lead()));
  return text;
}

std::string account_of(const Group& group) {
  return explain_finding(group.lead()) + explain_group(group) +
         indented(joined(commands_for(group.lead(), ""), "\n"), "  ");
}

std::string account_of(const Gap& gap) {
  return formatted("{}  ({})\n  {}\n  {}\n", gap.id, printable(gap.topic), printable(gap.reason),
                   gap.remedy);
}

std::string as_markup_text(std::string_view text) {
  std::string markup;
  for (const char c : joined(split(text, "\n"), "\n", printable)) {
    const bool is_special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    markup += is_special ? formatted("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return markup;
}

}  // namespace tensorvet
