#include "reports/source_lines.hpp"

#include <algorithm>
#include <set>

namespace tensorvet {
namespace {

std::set<std::string> users_files(const Finding& finding, const Results& results) {
  std::set<std::string> files;
  for (const auto& [file, lines] : results.coverage) files.insert(file);
  for (const auto& [subject, line] : results.definitions) files.insert(line.file);
  if (std::error_code absent; std::filesystem::is_regular_file(finding.backend.name, absent))
    files.insert(std::filesystem::absolute(finding.backend.name));
  return files;
}

bool has_run(const SourceLine& line, const LineCoverage& coverage) {
  const auto file = coverage.find(line.file);
  return file != coverage.end() && file->second.contains(line.number) &&
         file->second.at(line.number);
}

Path top_of_project() {
  Path current = std::filesystem::current_path();
  std::error_code absent;
  for (Path folder = current; folder.has_relative_path(); folder = folder.parent_path()) {
    if (exists(folder / ".git", absent)) return folder;
  }
  return current;
}

}  // namespace

std::vector<SourceLine> cited_lines(const Finding& finding, const Results& results) {
  const std::string_view text = finding.failure.summary;
  std::map<size_t, SourceLine> by_position;
  for (const std::string& file : users_files(finding, results)) {
    const std::string name = Path(file).filename().string() + ":";
    for (size_t at = text.find(name); at != text.npos; at = text.find(name, at + 1)) {
      const std::string_view rest = text.substr(at + name.size());
      const auto number =
          parse_integer<uint32_t>(rest.substr(0, rest.find_first_not_of("0123456789")));
      if (!number || *number == 0 || (at > 0 && text[at - 1] != ' ' && text[at - 1] != '('))
        continue;
      const SourceLine line{file, *number};
      // Files in two folders may have one name.
      if (!by_position.contains(at) || has_run(line, results.coverage)) by_position[at] = line;
    }
  }
  std::vector<SourceLine> lines;
  for (const auto& [position, line] : by_position) {
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  return lines;
}

const SourceLine* definition_for(const Finding& finding, const Results& results) {
  if (!finding.has_case()) return nullptr;
  const auto found = results.definitions.find(subject_of(finding.the_case));
  return found == results.definitions.end() ? nullptr : &found->second;
}

Path path_in_project(const Path& file) {
  static const Path kTop = top_of_project();
  const Path whole = std::filesystem::absolute(file).lexically_normal();
  const Path relative = whole.lexically_relative(kTop);
  return relative.empty() || *relative.begin() == ".." ? whole : relative;
}

}  // namespace tensorvet
