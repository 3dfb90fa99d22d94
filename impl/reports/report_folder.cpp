#include "reports/report_folder.hpp"

#include <algorithm>

#include "harness/case_file.hpp"
#include "harness/explain.hpp"

namespace tensorvet {
namespace {

std::string case_text_of(const Finding& finding) {
  return write_case_file(
      {finding.the_case,
       formatted("{}: {}", name_of(finding.failure.kind), finding.failure.summary),
       finding.backend.name.empty() ? std::nullopt : std::optional(finding.backend),
       finding.repeats, finding.needed_details.names()});
}

// For a maintainer who has never heard of tensorvet.
std::string handover_text(const Finding& finding, const Results& results) {
  std::string text = explain_finding(finding);
  const std::string& name =
      (finding.backend.can_be_started() ? finding.backend : results.backend).name;
  text += formatted("  found in: {}: {}\n", printable(name), printable(results.description));
  for (const auto& [key, value] : finding.backend.settings)
    text += formatted("  setting: {}={}\n", printable(key), printable(value));
  if (finding.reproducer.empty()) return text;
  return text + formatted("  reproducer: {}\n",
                          joined(finding.reproducer, ", ",
                                 [](const auto& file) { return printable(file.first); }));
}

Files files_of(const Finding& finding, const Results& results) {
  Files files;
  for (const auto& [name, contents] : finding.reproducer) files[Path(name).filename()] = contents;
  if (finding.has_case()) files["case.json"] = case_text_of(finding);
  if (finding.fuzzed) files[input_path(finding).filename()] = finding.fuzzed->input;
  if (!finding.failure.detail.empty()) files["output.txt"] = finding.failure.detail;
  // Its count of cases changes all the time.
  if (results.has_ended) files["finding.txt"] = handover_text(finding, results);
  return files;
}

}  // namespace

ReportFolder::ReportFolder(Path path) : path_(std::move(path)) { make_folder(path_); }

void ReportFolder::write(const Report& report) {
  for (const Finding& finding : report.findings) {
    const Path folder = folder_of(finding);
    Written& written =
        findings_.try_emplace(folder, Written{{}, std::filesystem::exists(path_ / folder)})
            .first->second;
    for (auto& [name, contents] : files_of(finding, report.results)) {
      const auto earlier = written.files.find(name);
      if (earlier != written.files.end() && earlier->second == contents) continue;
      write_file(path_ / folder / name, contents);
      written.files[name] = std::move(contents);
    }
  }
  write_file(path_ / "report.json", as_json(report));
  write_file(path_ / "junit.xml", as_junit(report));
  write_file(path_ / "summary.md", as_markdown(report));
  write_file(path_ / "report.html", as_html(report));

  // A finding of this run is withdrawn when a more general one turns up.
  std::erase_if(findings_, [&](const auto& entry) {
    if (std::ranges::count(report.findings, entry.first, folder_of) > 0) return false;
    if (std::error_code ignored; !entry.second.was_there_before)
      std::filesystem::remove_all(path_ / entry.first, ignored);
    return true;
  });
}

}  // namespace tensorvet
