#include <algorithm>

#include "reports/html/parts.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMostListedNodes = 12;
constexpr size_t kMostNodesInLargeCells = 1000;

// By a node's name, the most harmful finding that was cut from it.
using Blame = std::map<std::string, const Finding*>;

Blame blame_in(const Report& report) {
  Blame blame;
  for (const Finding& finding : report.findings) {
    if (finding.failure.kind == Kind::convention) continue;
    for (const std::string& node : finding.nodes) blame.try_emplace(node, &finding);
  }
  return blame;
}

std::string cell_html(const NodeStanding& node, const Blame& blame) {
  const std::string title = formatted("{} '{}'", node.op, node.name);
  if (const auto found = blame.find(node.name); found != blame.end())
    return formatted(R"(<a class="failed" href="#{}" title="{}: wrong"></a>)",
                     as_markup_text(found->second->id()), as_markup_text(title));
  const auto [style, standing] = node.has_failed ? std::pair("failed", std::string("wrong"))
                                 : node.why_unjudged.empty()
                                     ? std::pair("passed", std::string("right"))
                                     : std::pair("undetermined", node.why_unjudged);
  return formatted(R"(<i class="{}" title="{}: {}"></i>)", style, as_markup_text(title),
                   as_markup_text(standing));
}

std::string wrong_nodes_html(const ModelCoverage& model, const Blame& blame) {
  std::string rows;
  size_t wrong = 0;
  for (const NodeStanding& node : model.standings) {
    const auto found = blame.find(node.name);
    if ((!node.has_failed && found == blame.end()) ||
        (++wrong > kMostListedNodes && node.name != model.first_wrong_node))
      continue;
    rows += formatted("<tr><td>{}</td><td><code>{}</code></td><td class=\"rest\">{}{}</td></tr>\n",
                      as_markup_text(node.op), as_markup_text(node.name),
                      found == blame.end() ? ""
                                           : formatted(R"(<a href="#{0}">{0}</a>)",
                                                       as_markup_text(found->second->id())),
                      node.name == model.first_wrong_node ? " <b>the node that matters</b>" : "");
  }
  if (wrong == 0) return "";
  return formatted("<table class=\"index\">\n<tr><th colspan=\"3\">{}{}</th></tr>\n{}</table>\n",
                   counted(wrong, "wrong node"),
                   wrong > kMostListedNodes ? ", the first of them" : "", rows);
}

std::string operators_html(const ModelCoverage& model) {
  struct Totals {
    std::string op;
    uint64_t nodes = 0;
    uint64_t judged = 0;
    double work = 0;
  };
  std::vector<Totals> operators;
  double work = 0;
  for (const NodeStanding& node : model.standings) {
    auto totals = std::ranges::find(operators, node.op, &Totals::op);
    if (totals == operators.end()) totals = operators.insert(totals, {node.op});
    ++totals->nodes;
    totals->judged += node.why_unjudged.empty() ? 1 : 0;
    totals->work += node.work;
    work += node.work;
  }
  std::ranges::sort(operators, std::greater(), &Totals::work);
  return formatted(
      "<details><summary>By operator</summary><table class=\"index\">\n<tr><th></th><th>nodes</th>"
      "<th>judged</th><th>arithmetic</th><th class=\"rest\"></th></tr>\n{}</table></details>\n",
      joined(operators, "", [&](const Totals& it) {
        return formatted(
            R"(<tr><td>{}</td><td class="count">{}</td><td class="count">{}</td><td class="count">{:.1f}%</td></tr>)",
            as_markup_text(it.op), with_commas(it.nodes), with_commas(it.judged),
            work == 0 ? 0 : 100 * it.work / work);
      }));
}

}  // namespace

std::string nodes_html(const Report& report) {
  if (!report.results.model || report.results.model->standings.empty()) return "";
  const ModelCoverage& model = *report.results.model;
  const Blame blame = blame_in(report);
  std::string html = formatted(
      "<h2>The nodes of {}</h2>\n<figure><div class=\"nodes{}\">{}</div>\n<figcaption>{}. "
      "In the model's order: <span class=\"key passed\">right</span> <span class=\"key "
      "failed\">wrong</span> <span class=\"key undetermined\">not judged</span></figcaption>"
      "</figure>\n",
      as_markup_text(model.file), model.nodes > kMostNodesInLargeCells ? " many" : "",
      joined(model.standings, "", [&](const NodeStanding& it) { return cell_html(it, blame); }),
      judged_text(model));
  html += wrong_nodes_html(model, blame);
  for (const auto& [reason, count] : model.unjudged_reasons)
    html +=
        formatted("<p>{} not judged: {}.</p>\n", counted(count, "node"), as_markup_text(reason));
  for (const std::string& note : model.notes)
    html += formatted("<p class=\"note\">{}</p>\n", as_markup_text(note));
  return html + operators_html(model) + (model.drift ? drift_html(*model.drift) : "");
}

}  // namespace tensorvet
