#include "reports/report.hpp"

#include <algorithm>

#include "harness/explain.hpp"

namespace tensorvet {

uint64_t Report::failing() const {
  return std::ranges::count_if(findings, [&](const Finding& it) { return results.fails(it); });
}

std::string_view Report::standing_of(const Finding& finding) const {
  if (results.fails(finding)) return "new";
  return finding.accepted.empty() ? "convention" : "known";
}

std::string Report::headline() const {
  const uint64_t known =
      std::ranges::count_if(findings, [](const Finding& it) { return !it.accepted.empty(); });
  std::string text = counted(failing(), known == 0 ? "finding" : "new finding");
  if (known > 0) text += formatted(", {} known", with_commas(known));
  if (const uint64_t conventions = findings.size() - failing() - known; conventions > 0)
    text += formatted(", and {} that only --strict fails", counted(conventions, "convention"));
  return text;
}

std::vector<std::pair<std::string, std::string>> Report::facts() const {
  std::vector<std::pair<std::string, std::string>> facts{{"Backend", results.description}};
  for (const auto& [key, value] : results.backend.settings)
    facts.emplace_back("Setting", formatted("{}={}", key, value));
  if (results.fuzzing) facts.emplace_back("Engine", results.fuzzing->engine);
  if (const auto& model = results.model) {
    facts.emplace_back(
        "Model", formatted("{}: {} of {} judged", model->file, with_commas(model->judged_nodes),
                           counted(model->nodes, "node")));
  }
  if (results.replayed.empty()) facts.emplace_back("Seed", std::to_string(results.seed));
  if (const auto& shard = results.shard)
    facts.emplace_back("Shard", formatted("{}/{}", shard->number, shard->count));
  facts.emplace_back("Ran",
                     formatted("{}, in {:.1f} s", tally_text(results.total), results.seconds));
  return facts;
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
  return finding.has_case() ? folder_of(finding) / "case.json" : input_path(finding);
}

Strings commands_for(const Finding& finding, const Path& out) {
  const auto word = [](const Path& path) { return printable(shell_word(path.string())); };
  Strings commands;
  // What only a sanitizer sees, or only a linked plugin does, has no backend to be replayed on.
  if (finding.backend.can_be_started())
    commands.push_back("tensorvet replay " + word(out / case_path(finding)));
  if (finding.fuzzed)
    commands.push_back(word(finding.fuzzed->program) + " " + word(out / input_path(finding)));
  if (commands.empty())
    commands.push_back("tensorvet replay " + word(out / case_path(finding)) +
                       " --backend PLUGIN.so");
  return commands;
}

std::string account_of(const Finding& finding) {
  return explain_finding(finding) + indented(joined(commands_for(finding, ""), "\n"), "  ");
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
