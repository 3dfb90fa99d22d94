#include "search/replay.hpp"

#include <algorithm>

#include "judge/diagnosis.hpp"
#include "triage/investigate.hpp"

namespace tensorvet {
namespace {

// The verdict, and whether it is that of the first run.
std::pair<Verdict, bool> run_stored(const Property& property, const CaseFile& file,
                                    Backend& backend) {
  for (int runs = 1;; ++runs) {
    Verdict verdict = property.check(file.the_case, backend);
    // Nothing else here would show that step.
    if (verdict.wrong_alone) verdict.failure = verdict.wrong_alone->failure;
    if (file.repeats || verdict.failure || runs == kRunsForAFlakyCase)
      return {std::move(verdict), runs == 1};
  }
}

Finding finding_of(const Path& path, const CaseFile& file, const Verdict& verdict,
                   const BackendChoice& choice) {
  Finding finding = Finding::of(file.the_case, verdict, choice);
  finding.origin = path.string();
  for (const std::string& name : file.details) finding.needed_conditions.add(name);
  finding.cause.plain_conditions = finding.needed_conditions;
  finding.tails = file.tails;
  return finding;
}

bool is_selected_case(const Case& the_case, const Selection& selection) {
  return is_selected(selection.properties, the_case.property) &&
         std::ranges::all_of(
             binding_of(the_case) == nullptr ? ops_of(the_case) : causal_ops(the_case),
             [&](const std::string& op) { return is_selected(selection.ops, op); });
}

// As in "out[1] is 7", whatever kind of finding that was taken for.
std::string_view wrong_element_in(std::string_view summary) {
  const size_t end = summary.find(", expected ");
  return end == std::string_view::npos ? "" : summary.substr(0, end);
}

}  // namespace

// A case that has come to fail in another way shows a new defect, which nobody has accepted. One
// that gives the very same wrong element does not, though the judge may now call it by another
// kind.
bool fails_as_recorded(const Finding& finding, const std::string& id, const CaseFile& file) {
  const std::string_view wrong = wrong_element_in(finding.failure.summary);
  return finding.id() == id ||
         (!wrong.empty() && wrong_element_in(file.note).ends_with(formatted(": {}", wrong)));
}

std::vector<Path> find_case_files(const std::vector<Path>& paths) {
  std::vector<Path> files;
  for (const Path& path : paths) {
    if (!std::filesystem::is_directory(path)) {
      files.push_back(path);
      continue;
    }
    const auto first = std::ssize(files);
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path)) {
      const Path& file = entry.path();
      // Hidden files are editors' and archivers' leavings.
      if (entry.is_regular_file() && file.extension() == ".json" &&
          file.filename() != "report.json" && !file.filename().string().starts_with('.')) {
        files.push_back(file);
      }
    }
    if (std::ssize(files) == first) fail("{} holds no case: no .json file", path.string());
    std::sort(files.begin() + first, files.end());
  }
  return files;
}

void replay_case(Properties properties, const Path& path, const CaseFile& file, Backend& backend,
                 const BackendChoice& choice, Results& results, const KnownFindings& known,
                 Confirm confirm) {
  const Case& the_case = file.the_case;
  const Property& property = property_named(properties, the_case.property);
  const Oracle oracle{property.check, backend};
  ReplayedCase replayed{path.string()};
  ToleratedRaces races(backend);
  std::optional<Verdict> shown;
  while (true) {
    auto [verdict, is_first_run] = run_stored(property, file, backend);
    std::optional<Finding> finding;
    if (verdict.failure) {
      finding = finding_of(path, file, verdict, choice);
      finding->repeats = is_first_run && (verdict.wrong_alone ||
                                          always_repeats(oracle, the_case, finding->failure));
      diagnose_narrowing(the_case, backend, finding->failure);
    }
    if (finding && confirm == Confirm::if_new && !verdict.wrong_alone && !known.has(*finding) &&
        finding->failure.kind != Kind::convention) {
      finding = confirmed(*finding, *finding, oracle);
      if (!finding) verdict = run_stored(property, file, backend).first;
      if (!finding && verdict.failure) finding = finding_of(path, file, verdict, choice);
    }
    if (finding || !shown) {
      shown = verdict;
      replayed.finding = finding ? finding->id() : "";
    }
    if (!finding) break;
    const bool runs_on = known.has(*finding) && races.add(finding->failure);
    results.add(std::move(*finding));
    if (!runs_on) break;
  }
  const Verdict& verdict = *shown;
  results.count(subject_of(the_case), dtypes_of(the_case), verdict);
  replayed.tally.count(verdict, results.strict);
  replayed.evidence.count(verdict);
  replayed.summary = verdict.failure ? verdict.failure->summary : verdict.unsupported.value_or("");
  // An empty or zero result is what such a case is for. One that was a finding has failed before.
  const bool has_no_bound = verdict.judged_elements == 0 && verdict.undetermined_elements > 0;
  replayed.proves_nothing = !verdict.failure && !verdict.unsupported && !file.backend &&
                            (has_no_bound || verdict.is_loose);
  results.replayed.push_back(std::move(replayed));
}

void recheck(KnownFindings& known, Properties properties, Backend& backend,
             const BackendChoice& choice, const Selection& selection) {
  for (KnownFindings::Entry& entry : known.entries()) {
    const std::optional<Path> path = entry.stored ? std::nullopt : known.case_of(entry.id);
    if (!path) continue;
    const CaseFile file = load_case_file(*path);
    if (!is_selected_case(file.the_case, selection)) continue;
    Results results{.strict = true};
    at_place(path->string(), [&] {
      replay_case(properties, *path, file, backend, choice, results, known, Confirm::never);
    });
    for (Finding& finding : results.findings) {
      if (fails_as_recorded(finding, entry.id, file)) entry.stored = std::move(finding);
    }
    // Other settings may well take another path, and a failure that comes and goes may be away.
    entry.now_passes = results.total.passed > 0 && file.repeats &&
                       (!file.backend || file.backend->settings == choice.settings);
  }
}

}  // namespace tensorvet
