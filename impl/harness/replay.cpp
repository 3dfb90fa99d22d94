#include "harness/replay.hpp"

#include <algorithm>

#include "harness/triage.hpp"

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
  for (const std::string& name : file.details) finding.needed_details.add(name);
  finding.cause.details = finding.needed_details;
  finding.tails = file.tails;
  return finding;
}

}  // namespace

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
  ReplayedCase replayed{path.string()};
  ToleratedRaces races(backend);
  std::optional<Verdict> shown;
  while (true) {
    auto [verdict, is_first_run] = run_stored(property, file, backend);
    std::optional<Finding> finding;
    if (verdict.failure) {
      finding = finding_of(path, file, verdict, choice);
      finding->repeats =
          is_first_run &&
          (verdict.wrong_alone || always_repeats(property, the_case, backend, finding->failure));
    }
    if (finding && confirm == Confirm::if_new && !verdict.wrong_alone && !known.has(*finding) &&
        finding->failure.kind != Kind::convention) {
      finding = confirmed(*finding, *finding, property, backend);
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

}  // namespace tensorvet
