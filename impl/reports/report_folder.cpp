#include "reports/report_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>

#include "case/case_file.hpp"
#include "triage/explain.hpp"
#include "triage/known.hpp"

namespace tensorvet {
namespace {

constexpr std::array<std::pair<const char*, std::string (*)(const Report&)>, 5> kReports{
    {{"report.json", as_json},
     {"junit.xml", as_junit},
     {"report.sarif", as_sarif},
     {"summary.md", as_markdown},
     {"report.html", as_html}}};

std::string case_text_of(const Finding& finding) {
  return write_case_file(
      {finding.the_case,
       formatted("{}: {}", name_of(finding.failure.kind), finding.failure.summary),
       finding.backend.name.empty() ? std::nullopt : std::optional(finding.backend),
       finding.repeats, finding.needed_conditions.keys(), finding.tails});
}

// For a maintainer who has never heard of tensorvet.
std::string handover_text(const Finding& finding, const Results& results) {
  std::string text = explain_finding(finding);
  const std::string& name =
      (finding.backend.can_be_started() ? finding.backend : results.backend).name;
  text += formatted("  found in: {}: {}\n", printable(name), printable(results.description));
  for (const auto& [key, value] : finding.backend.settings)
    text += formatted("  setting: {}={}\n", printable(key), printable(value));
  if (!finding.why_no_reproducer.empty())
    text += formatted("  no reproducer: {}\n", printable(finding.why_no_reproducer));
  if (finding.reproducer.empty()) return text;
  return text + formatted("  reproducer: {}\n",
                          joined(finding.reproducer, ", ",
                                 [](const auto& file) { return printable(file.first); }));
}

Files files_of(const Finding& finding, const Results& results) {
  Files files;
  for (const auto& [name, contents] : finding.reproducer) files[Path(name).filename()] = contents;
  if (finding.has_case()) files["case.json"] = case_text_of(finding);
  // A case may have escaped by luck from a failure that comes and goes.
  if (finding.repeats && results.passing.contains(finding.subject))
    files[kPassingFile] = write_fingerprints(results.passing.at(finding.subject));
  if (const std::optional<Relapse>& relapse = finding.relapse)
    files[kRelapseFile] = write_case_file({*relapse->the_case, relapse->summary, finding.backend});
  if (finding.fuzzed) files[input_path(finding).filename()] = finding.fuzzed->input;
  if (!finding.failure.detail.empty()) files["output.txt"] = finding.failure.detail;
  // Its count of cases changes all the time.
  if (results.has_ended) files["finding.txt"] = handover_text(finding, results);
  return files;
}

}  // namespace

ReportFolder::ReportFolder(Path path, const BackendChoice& backend)
    : path_(std::move(path)), backend_(backend) {
  make_folder(path_);
  lock_ = Descriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // A file system that has no locks fails in another way, and is used all the same.
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail("another run is writing to {}; give this one an --out of its own", path_.string());
  try {
    write_reports({Results{backend_}, {}});
  } catch (const Error&) {
    std::error_code ignored;
    for (const auto& [name, format] : kReports) std::filesystem::remove(path_ / name, ignored);
    throw;
  }
}

void ReportFolder::write_reports(const Report& report) const {
  for (const auto& [name, format] : kReports) write_file(path_ / name, format(report));
}

void ReportFolder::write_failure(const std::string& why) const {
  try {
    write_reports({Results{.backend = backend_, .has_ended = true, .error = why}, {}});
  } catch (const Error&) {
    return;  // The first reports stand, which say that it has not ended.
  }
}

void ReportFolder::write(const Report& report) {
  for (const Finding& finding : report.findings) {
    const Path folder = folder_of(finding);
    Written& written =
        findings_.try_emplace(folder, Written{{}, std::filesystem::exists(path_ / folder)})
            .first->second;
    // An earlier run's would say that this one had spread too.
    if (std::error_code ignored; !finding.relapse)
      std::filesystem::remove(path_ / folder / kRelapseFile, ignored);
    for (auto& [name, contents] : files_of(finding, report.results)) {
      const auto earlier = written.files.find(name);
      if (earlier != written.files.end() && earlier->second == contents) continue;
      write_file(path_ / folder / name, contents);
      written.files[name] = std::move(contents);
    }
  }
  write_reports(report);
  has_results_ = true;

  // A finding of this run is withdrawn when a more general one turns up.
  std::erase_if(findings_, [&](const auto& entry) {
    if (std::ranges::count(report.findings, entry.first, folder_of) > 0) return false;
    if (std::error_code ignored; !entry.second.was_there_before)
      std::filesystem::remove_all(path_ / entry.first, ignored);
    return true;
  });
}

}  // namespace tensorvet
