#include "reports/html/parts.hpp"
#include "reports/source_lines.hpp"
#include "triage/explain.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMostReproducerBytes = 20'000;
constexpr size_t kMostIndexedBytes = 300;

// A row of the index, or a finding in full.
using FindingHtml = std::string (*)(const Report&, const Group&, const Finding&);

std::string kind_html(const Report& report, const Finding& finding) {
  const std::string_view standing = report.standing_of(finding);
  return formatted(R"(<span class="key {}">{}{}</span>)", standing,
                   standing == "known" ? "known " : "", name_of(finding.failure.kind));
}

std::string place_of(const Finding& finding, const Results& results) {
  const std::vector<SourceLine> lines = cited_lines(finding, results);
  if (lines.empty()) return "";
  return formatted("{}:{}", Path(lines.front().file).filename().string(), lines.front().number);
}

std::string index_row(const Report& report, const Group& group, const Finding& finding) {
  if (&finding != &group.lead()) return "";
  const std::string summary = group.members.size() > 1
                                  ? formatted("{}, in {}", group.cause, joined(group.ops()))
                                  : finding.failure.summary;
  return formatted(
      R"(<tr><td>{0}</td><td><a href="#{1}">{1}</a></td><td><code>{2}</code></td><td class="rest">{3}</td></tr>)"
      "\n",
      kind_html(report, finding), as_markup_text(finding.id()),
      as_markup_text(place_of(finding, report.results)),
      as_markup_text(summary.substr(0, kMostIndexedBytes)));
}

std::string reproducer_html(const Finding& finding) {
  if (!finding.why_no_reproducer.empty())
    return formatted("<p class=\"note\">It has no reproducer: {}</p>\n",
                     as_markup_text(finding.why_no_reproducer));
  if (reproducer_path(finding).empty()) return "";
  std::string sources;
  for (const auto& [name, contents] : finding.reproducer) {
    if (!name.starts_with("reproduce.")) continue;
    sources +=
        formatted("<pre>{}{}</pre>", as_markup_text(contents.substr(0, kMostReproducerBytes)),
                  contents.size() > kMostReproducerBytes ? "\n..." : "");
  }
  return formatted("<details><summary>Without tensorvet: <code>{}</code>{}</summary>{}</details>\n",
                   as_markup_text(reproducer_path(finding).string()),
                   finding.reproducer.size() == 1 ? "" : ", with the files beside it", sources);
}

std::string finding_in_full(const Report& report, const Group& group, const Finding& finding) {
  const std::string explanation =
      explain_finding(finding) + (&finding == &group.lead() ? explain_group(group) : "");
  const size_t heading = explanation.find('\n');
  std::string html =
      formatted("<section class=\"finding\" id=\"{}\"><h3>{} <b>{}</b></h3>\n<pre>{}</pre>\n",
                as_markup_text(finding.id()), kind_html(report, finding),
                as_markup_text(explanation.substr(0, heading)),
                as_markup_text(explanation.substr(heading + 1)));
  if (!finding.accepted.empty())
    html += formatted("<p>Known: {}</p>\n", as_markup_text(finding.accepted));
  html += source_html(finding, report.results);
  if (finding.failure.picture) html += picture_html(*finding.failure.picture);
  html += formatted("<pre>{}</pre>\n", as_markup_text(joined(commands_for(finding, ""), "\n")));
  return html + reproducer_html(finding) + "</section>\n";
}

// The groups are in the order of their harm.
std::string each_finding(const Report& report, bool that_fails, FindingHtml html_of) {
  std::string html;
  for (const Group& group : report.groups) {
    if (report.results.fails(group.lead()) != that_fails) continue;
    for (const Finding* member : group.members) html += html_of(report, group, *member);
  }
  return html;
}

std::string index_html(const Report& report, bool that_fails) {
  return "<table class=\"index\">\n" + each_finding(report, that_fails, index_row) + "</table>\n";
}

}  // namespace

std::string findings_html(const Report& report) {
  std::string html;
  if (report.failing() > 0) {
    html += report.failing() == 1
                ? "<h2>The finding</h2>\n"
                : "<h2>Findings, the most harmful first</h2>\n" + index_html(report, true);
    html += each_finding(report, true, finding_in_full);
  }
  if (const uint64_t others = report.groups.size() - report.failing(); others > 0) {
    html += formatted(
        "<h2>Known findings and conventions</h2>\n<details><summary>{} that the run does not fail "
        "for</summary>\n{}{}</details>\n",
        counted(others, "finding"), index_html(report, false),
        each_finding(report, false, finding_in_full));
  }
  return html;
}

}  // namespace tensorvet
