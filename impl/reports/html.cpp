#include "reports/html.hpp"

#include "triage/explain.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMostReproducerBytes = 20'000;

// The page has no script and loads nothing, and its policy holds it to that.
constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --line: #8884; --shade: #8881 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin-bottom: .5rem }
h2 { font-size: 1.2rem; margin-top: 2rem }
pre, code, summary b, .picture table { font-family: ui-monospace, monospace; font-size: 13px }
pre { background: var(--shade); padding: .6rem .8rem; border-radius: 4px; white-space: pre-wrap }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 1rem }
dt, figcaption, .note { opacity: .75 }
dd { margin: 0 }
figure { margin: 1rem 0 }
summary { cursor: pointer }
.finding { border-top: 1px solid var(--line); padding: .5rem 0 }
.scroll { overflow-x: auto }
.scroll table { border-spacing: 2px; overflow-wrap: normal }
.scroll th { font-weight: normal; text-align: right; padding: 0 .4rem }
.scroll td { text-align: center; border-radius: 3px }
.matrix { font-size: 13px }
.matrix thead th { writing-mode: sideways-lr; text-align: left; vertical-align: bottom; padding: .3rem .6rem }
.matrix td a { color: inherit; display: block; text-decoration: none }
.picture td { padding: .3rem .6rem }
.picture td small { display: block }
.picture svg { max-width: 100%; height: auto }
.key { padding: .1rem .5rem; border-radius: 3px; white-space: nowrap }
.passed { background: #2da44e40; fill: #2da44e40 }
.failed, .new { background: #cf222e; fill: #cf222e; color: #fff }
.undetermined, .convention { background: #d4a72c66; fill: #d4a72c99 }
.unsupported, .known { background: #8883; fill: #8885 }
.untried { outline: 1px dashed var(--line); outline-offset: -1px }
.drift { width: 100%; height: auto; font-size: 12px }
.drift text { fill: currentColor }
.drift line { stroke: var(--line) }
.drift rect { fill: #0969da }
.drift rect.failed { fill: #cf222e }
.drift polyline { fill: none; stroke: currentColor; stroke-width: 1.5 }
.problem { border-left: 4px solid #cf222e; padding-left: .8rem }
</style>
)";

std::string reproducer_html(const Finding& finding) {
  std::string html;
  if (!finding.why_no_reproducer.empty())
    html = formatted("<p class=\"note\">It has no reproducer: {}</p>\n",
                     as_markup_text(finding.why_no_reproducer));
  for (const auto& [name, contents] : finding.reproducer) {
    if (!name.starts_with("reproduce.")) continue;
    const std::string path = as_markup_text((folder_of(finding) / name).string());
    const bool stands_alone = finding.reproducer.size() == 1;
    html += formatted(
        "<details><summary>Without tensorvet: "
        "<code>{}</code>{}</summary><pre>{}{}</pre></details>\n",
        path, stands_alone ? "" : ", with the files beside it",
        as_markup_text(contents.substr(0, kMostReproducerBytes)),
        contents.size() > kMostReproducerBytes ? "\n..." : "");
  }
  return html;
}

// `more` follows its explanation. Only a group's lead is open.
std::string finding_html(const Report& report, const Finding& finding, const std::string& more,
                         bool is_lead) {
  // Its first line is the id, which the summary has.
  const std::string explanation = explain_finding(finding) + more;
  const size_t heading = explanation.find('\n');
  std::string html = formatted(
      R"(<details class="finding" id="{0}"{1}><summary><span class="key {2}">{2}</span> <b>{3}</b></summary>)"
      "\n<pre>{4}</pre>\n",
      as_markup_text(finding.id()), is_lead && report.results.fails(finding) ? " open" : "",
      report.standing_of(finding), as_markup_text(explanation.substr(0, heading)),
      as_markup_text(explanation.substr(heading + 1)));
  if (!finding.accepted.empty())
    html += formatted("<p>Known: {}</p>\n", as_markup_text(finding.accepted));
  if (finding.failure.picture) html += picture_html(*finding.failure.picture);
  html += formatted("<pre>{}</pre>\n", as_markup_text(joined(commands_for(finding, ""), "\n")));
  return html + reproducer_html(finding) + "</details>\n";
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

}  // namespace

std::string as_html(const Report& report) {
  const Results& results = report.results;
  std::string html = formatted(
      "{0}<title>tensorvet on {1}</title>\n<h1>tensorvet on {1}</h1>\n<p><b>{2}</b></p>\n",
      kPageHead, as_markup_text(results.backend.name), report.headline());
  if (const std::string problem = report.problem(); !problem.empty())
    html +=
        formatted("<p class=\"problem\">This run is not clean: {}</p>\n", as_markup_text(problem));
  html += "<dl>\n";
  for (const auto& [name, value] : report.facts())
    html += formatted("<dt>{}</dt><dd>{}</dd>\n", name, as_markup_text(value));
  html += "</dl>\n" + gaps_html(report);
  if (results.model && results.model->drift) html += drift_html(*results.model->drift);
  if (!report.findings.empty()) {
    html +=
        "<p><a href=\"#matrix\">Skip to the operators and dtypes</a></p>\n<h2>Findings</h2>\n"
        "<p class=\"note\">Paths are from this report's folder.</p>\n";
  }
  for (const bool fails : {true, false}) {
    for (const Group& group : report.groups) {
      if (results.fails(group.lead()) != fails) continue;
      html += finding_html(report, group.lead(), explain_group(group), true);
      for (const Finding* member : std::span(group.members).subspan(1))
        html += finding_html(report, *member, "", false);
    }
  }
  html += matrix_html(report) + strength_html(results);
  if (results.fuzzing) html += targets_html(*results.fuzzing, report.findings);
  return html + "</html>\n";
}

}  // namespace tensorvet
