#include <set>

#include "reports/html/parts.hpp"
#include "reports/source_lines.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kMaxSourceBytes = 16 << 20;
constexpr size_t kMostShownLines = 120;  // Of one file.
constexpr size_t kMostBytesOfALine = 240;

struct Context {
  uint32_t before;
  uint32_t after;
};

constexpr Context kAroundACitedLine{3, 3};
constexpr Context kAroundALineNeverRun{1, 1};
constexpr Context kStartOfADefinition{0, 11};

std::string line_html(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  return as_markup_text(joined(split(line.substr(0, kMostBytesOfALine), "\t"), "    "));
}

// Empty if the file cannot be read, as where a report is merged on another machine.
std::string excerpt_html(const std::string& file, const std::set<uint32_t>& marked,
                         std::string_view style, Context context) {
  std::string text;
  try {
    text = read_file(file, kMaxSourceBytes);
  } catch (const Error&) {
    return "";
  }
  const std::vector<std::string_view> lines = split(text, "\n");
  const size_t count = lines.size() - (text.ends_with('\n') ? 1 : 0);
  std::set<size_t> shown;
  for (const size_t line : marked) {
    if (line > count || shown.size() >= kMostShownLines) break;
    for (size_t each = line - std::min<size_t>(line - 1, context.before);
         each <= std::min(line + context.after, count); ++each)
      shown.insert(each);
  }
  if (shown.empty()) return "";
  std::string rows;
  for (const size_t line : shown) {
    rows += formatted("{}<tr class=\"{}\"><th>{}</th><td>{}</td></tr>\n",
                      shown.contains(line - 1) ? "" : "<tbody>", marked.contains(line) ? style : "",
                      line, line_html(lines[line - 1]));
  }
  return formatted(
      "<figure class=\"source\"><figcaption>{}{}</figcaption><table>{}</table></figure>\n",
      as_markup_text(path_in_project(file).string()),
      shown.contains(*marked.rbegin()) ? "" : ", in part", rows);
}

}  // namespace

std::string source_html(const Finding& finding, const Results& results) {
  std::map<std::string, std::set<uint32_t>> cited;
  for (const SourceLine& line : cited_lines(finding, results)) cited[line.file].insert(line.number);
  const SourceLine* definition = definition_for(finding, results);
  if (cited.empty() && definition != nullptr && definition->number > 0)
    return excerpt_html(definition->file, {definition->number}, "", kStartOfADefinition);
  return joined(cited, "", [](const auto& file) {
    return excerpt_html(file.first, file.second, "cited", kAroundACitedLine);
  });
}

std::string lines_never_run_html(const LineCoverage& coverage) {
  const std::string excerpts = joined(coverage, "", [](const auto& file) {
    const std::vector<uint32_t> never = lines_that(false, file.second);
    return excerpt_html(file.first, {never.begin(), never.end()}, "never", kAroundALineNeverRun);
  });
  if (excerpts.empty()) return "";
  return "<h2>Lines that never ran</h2>\n<p class=\"note\">Nothing was checked on the marked "
         "lines.</p>\n" +
         excerpts;
}

}  // namespace tensorvet
