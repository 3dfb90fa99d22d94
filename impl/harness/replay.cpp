#include "harness/replay.hpp"

#include <algorithm>

#include "harness/triage.hpp"

namespace tensorvet {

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
                 const BackendChoice& choice, Results& results) {
  const Case& the_case = file.the_case;
  const Property& property = property_named(properties, the_case.property);
  Verdict verdict = property.check(the_case, backend);
  int runs = 1;
  for (; !file.repeats && !verdict.failure && runs < kRunsForAFlakyCase; ++runs) {
    verdict = property.check(the_case, backend);
  }
  results.count(subject_of(the_case), dtypes_of(the_case), verdict);
  ReplayedCase& replayed = results.replayed.emplace_back();
  replayed.path = path.string();
  replayed.tally.count(verdict, results.strict);
  replayed.summary = verdict.failure ? verdict.failure->summary : verdict.unsupported.value_or("");
  if (!verdict.failure) return;
  Finding finding(the_case, *verdict.failure, choice);
  finding.remark = verdict.remark;
  finding.origin = path.string();
  for (const std::string& name : file.details) finding.needed_details.add(name);
  finding.cause.details = finding.needed_details;
  finding.repeats = runs == 1 && always_repeats(property, the_case, backend, finding.failure);
  replayed.finding = finding.id();
  results.add(std::move(finding));
}

}  // namespace tensorvet
