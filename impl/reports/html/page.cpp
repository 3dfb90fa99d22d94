#include <algorithm>

#include "reports/html/parts.hpp"

namespace tensorvet {
namespace {

bool accepts_some(const Report& report) {
  const auto is_known = [](const Finding& it) { return !it.accepted.empty(); };
  return report.open_gaps() < report.gaps.size() || std::ranges::any_of(report.findings, is_known);
}

std::string verdict_html(const Report& report) {
  const Results& results = report.results;
  std::string verdict = report.verdict_on_a_solution();
  const auto is_a_defect = [&](const Finding& it) {
    return results.fails(it) && it.failure.kind != Kind::convention;
  };
  if (report.failing() > 0 && std::ranges::none_of(report.findings, is_a_defect)) {
    verdict = "Wrong under --strict";
  } else if (verdict.empty() || (report.failing() == 0 && !report.is_clean())) {
    verdict = report.failing() > 0   ? "Wrong"
              : !report.is_clean()   ? "Not shown to be right"
              : accepts_some(report) ? "Nothing new is wrong"
                                     : "Checked and right";
  }
  const std::string problem = report.problem();
  return formatted(
      "<header class=\"{}\">\n<p class=\"note\">tensorvet on <code>{}</code></p>\n<h1>{}</h1>\n"
      "<p><b>{}.</b> {}.</p>\n{}<p class=\"note\">{}</p>\n</header>\n",
      report.failing() > 0 ? "wrong"
      : report.is_clean()  ? "right"
                           : "open",
      as_markup_text(results.backend.name), verdict, report.headline(), effort_text(results),
      problem.empty() ? ""
                      : formatted("<p>This run is not clean: {}</p>\n", as_markup_text(problem)),
      as_markup_text(results.description));
}

std::string gaps_html(const Report& report) {
  if (report.gaps.empty()) return "";
  std::string html =
      "<h2>Gaps</h2>\n<p class=\"note\">The run has no evidence that these are right.</p>\n";
  for (const Gap& gap : report.gaps) {
    html += formatted("<pre{}>{}{}</pre>\n", gap.accepted.empty() ? " class=\"problem\"" : "",
                      as_markup_text(account_of(gap)),
                      gap.accepted.empty() ? "" : as_markup_text("  Known: " + gap.accepted));
  }
  return html;
}

std::string strength_html(const Results& results) {
  std::string html;
  for (const auto& [subject, tally] : results.by_subject) {
    if (const std::string text = tally.strength.text(); !text.empty())
      html += formatted("<dt>{}</dt><dd>{}</dd>\n", as_markup_text(subject), as_markup_text(text));
  }
  return html.empty() ? "" : "<h2>How strong the passes are</h2>\n<dl>\n" + html + "</dl>\n";
}

std::string targets_html(const Fuzzing& fuzzing, const std::vector<Finding>& findings) {
  std::string html =
      "<h2>Targets</h2>\n<div class=\"scroll\"><table>\n"
      "<tr><th></th><th>executions</th><th>edges</th><th>findings</th></tr>\n";
  for (const FuzzedTarget& target : fuzzing.targets) {
    html += formatted("<tr><th>{}</th><td>{}</td><td>{}</td><td>{}</td></tr>\n",
                      as_markup_text(target.name), with_commas(target.executions),
                      with_commas(target.edges), count_from(target.name, findings));
  }
  return html + "</table></div>\n";
}

std::string facts_html(const Report& report) {
  std::string html = "<h2>The run</h2>\n<dl>\n";
  for (const auto& [name, value] : report.facts())
    html += formatted("<dt>{}</dt><dd>{}</dd>\n", name, as_markup_text(value));
  return html + "<dt>tensorvet</dt><dd>" TENSORVET_VERSION
                "</dd>\n</dl>\n"
                "<p class=\"note\">Paths that begin with <code>findings/</code> are from this "
                "report's folder.</p>\n";
}

}  // namespace

std::string as_html(const Report& report) {
  const Results& results = report.results;
  return formatted("{}<title>tensorvet on {}</title>\n", page_head(),
                   as_markup_text(results.backend.name)) +
         verdict_html(report) + nodes_html(report) + gaps_html(report) + findings_html(report) +
         lines_never_run_html(results.coverage) + matrix_html(report) + strength_html(results) +
         (results.fuzzing ? targets_html(*results.fuzzing, report.findings) : "") +
         facts_html(report) + "</html>\n";
}

}  // namespace tensorvet
