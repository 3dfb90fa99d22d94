#include <algorithm>
#include <set>

#include "ops/core/registry.hpp"
#include "reports/html.hpp"

namespace tensorvet {
namespace {

struct Standing {
  std::string_view style;
  std::string_view sign;  // For those who cannot tell the colours apart.
  std::string_view name;
};

constexpr Standing kPassedCell{"passed", "✓", "passed"};
constexpr Standing kFailedCell{"failed", "✕", "failed"};
constexpr Standing kUndeterminedCell{"undetermined", "?", "undetermined"};
constexpr Standing kUnsupportedCell{"unsupported", "–", "unsupported"};
constexpr Standing kUntriedCell{"untried", "·", "not tried"};

const Standing& standing_of(const Tally& tally) {
  if (tally.failed > 0) return kFailedCell;
  if (tally.passed > tally.vacuous) return kPassedCell;
  if (tally.undetermined > 0) return kUndeterminedCell;
  if (tally.unsupported > 0) return kUnsupportedCell;
  return tally.vacuous > 0 ? kUndeterminedCell : kUntriedCell;
}

std::string cell_html(const Standing& standing, const std::string& title,
                      const Finding* finding = nullptr) {
  const std::string inside =
      finding == nullptr
          ? std::string(standing.sign)
          : formatted(R"(<a href="#{}">{}</a>)", as_markup_text(finding->id()), standing.sign);
  return formatted(R"(<td class="{}" title="{}">{}</td>)", standing.style, as_markup_text(title),
                   inside);
}

class Matrix {
 public:
  explicit Matrix(const Report& report) : results_(report.results) {
    for (const Finding& finding : report.findings) {
      if (finding.failure.kind != Kind::convention || results_.strict)
        findings_[subject_of(finding.the_case)].push_back(&finding);
    }
  }

  std::string row(const std::string& subject) const {
    const auto found = results_.by_subject.find(subject);
    const SubjectTally tally = found == results_.by_subject.end() ? SubjectTally() : found->second;
    std::string html = formatted(R"(<tr><th scope="row">{}</th>)", as_markup_text(subject));
    html += tried_cell(subject, subject, tally.all, {});
    for (const DType dtype : kAllDTypes.members()) {
      const std::string place = formatted("{} in {}", subject, name_of(dtype));
      const auto cell = tally.by_dtype.find(dtype);
      html += cell == tally.by_dtype.end() ? untried_cell(subject, place, dtype)
                                           : tried_cell(subject, place, cell->second, {dtype});
    }
    return html + "</tr>\n";
  }

 private:
  std::string tried_cell(const std::string& subject, const std::string& place, const Tally& tally,
                         DTypeSet dtypes) const {
    const Finding* linked = nullptr;
    if (const auto own = findings_.find(subject); tally.failed > 0 && own != findings_.end()) {
      const auto in_dtype = std::ranges::find_if(
          own->second, [&](const Finding* each) { return !(each->seen_in & dtypes).empty(); });
      linked = in_dtype == own->second.end() ? own->second.front() : *in_dtype;
    }
    return cell_html(standing_of(tally), formatted("{}: {}", place, tally_text(tally)), linked);
  }

  std::string untried_cell(const std::string& subject, const std::string& place,
                           DType dtype) const {
    const Operator* op = find_operator(subject);
    if (op != nullptr && !op->dtypes.contains(dtype)) return "<td></td>";
    const auto offered = results_.offered.find(subject);
    const bool is_lacking = offered != results_.offered.end() && !offered->second.contains(dtype);
    const Standing& standing = is_lacking ? kUnsupportedCell : kUntriedCell;
    return cell_html(standing, formatted("{}: {}", place, standing.name));
  }

  const Results& results_;
  std::map<std::string, std::vector<const Finding*>> findings_;  // By subject.
};

}  // namespace

std::string matrix_html(const Report& report) {
  const Results& results = report.results;
  std::string html = "<h2 id=\"matrix\">Operators and dtypes</h2>\n<p>";
  for (const Standing& each :
       {kPassedCell, kFailedCell, kUndeterminedCell, kUnsupportedCell, kUntriedCell})
    html += formatted(R"(<span class="key {}">{} {}</span> )", each.style, each.sign, each.name);
  html +=
      "</p>\n<p class=\"note\">A cell has failed if one case has, known or not. It is blank where "
      "ONNX has no such operator. Point at it for its counts.</p>\n"
      "<div class=\"scroll\"><table class=\"matrix\">\n<thead><tr><td></td><th "
      "scope=\"col\">all</th>";
  for (const std::string& name : kAllDTypes.names())
    html += formatted(R"(<th scope="col">{}</th>)", name);
  html += "</tr></thead>\n";

  std::set<std::string> subjects;
  for (const auto& tried : results.by_subject) subjects.insert(tried.first);
  for (const auto& offered : results.offered) subjects.insert(offered.first);
  const Matrix matrix(report);
  for (const std::string& subject : subjects) html += matrix.row(subject);
  html += "</table></div>\n";

  Strings lacking;
  for (const Operator& op : all_operators()) {
    if (!subjects.contains(std::string(op.name))) lacking.emplace_back(op.name);
  }
  if (lacking.empty()) return html;
  std::ranges::sort(lacking);
  return html + formatted("<details><summary>{} {}</summary><p>{}</p></details>\n",
                          counted(lacking.size(), "other operator"),
                          results.offered.empty() ? "not tried" : "unsupported", joined(lacking));
}

}  // namespace tensorvet
