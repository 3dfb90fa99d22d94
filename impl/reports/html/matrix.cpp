#include <algorithm>

#include "ops/core/registry.hpp"
#include "reports/html/parts.hpp"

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
    for (const auto& [subject, tally] : results_.by_subject) {
      for (const auto& [dtype, cell] : tally.by_dtype) columns_ = columns_ | DTypeSet{dtype};
    }
    for (const Finding& finding : report.findings) {
      if (finding.failure.kind != Kind::convention || results_.strict)
        findings_[subject_of(finding.the_case)].push_back(&finding);
    }
  }

  DTypeSet columns() const { return columns_; }

  std::string row(const std::string& subject, const SubjectTally& tally) const {
    std::string html = formatted(R"(<tr><th scope="row">{}</th>)", as_markup_text(subject));
    html += tried_cell(subject, subject, tally.all, {});
    for (const DType dtype : columns_.members()) {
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
    if (op == nullptr || !op->dtypes.contains(dtype)) return "<td></td>";
    const auto offered = results_.offered.find(subject);
    const bool is_lacking = offered != results_.offered.end() && !offered->second.contains(dtype);
    const Standing& standing = is_lacking ? kUnsupportedCell : kUntriedCell;
    return cell_html(standing, formatted("{}: {}", place, standing.name));
  }

  const Results& results_;
  DTypeSet columns_;                                             // Those that some case had.
  std::map<std::string, std::vector<const Finding*>> findings_;  // By subject.
};

}  // namespace

std::string matrix_html(const Report& report) {
  const Results& results = report.results;
  const Matrix matrix(report);
  if (matrix.columns().empty()) return "";
  std::string rows;
  for (const auto& [subject, tally] : results.by_subject) {
    if (tally.all.total() > 0) rows += matrix.row(subject, tally);
  }
  std::string html = "<h2>Operators and dtypes</h2>\n<p>";
  for (const Standing& each :
       {kPassedCell, kFailedCell, kUndeterminedCell, kUnsupportedCell, kUntriedCell}) {
    if (rows.find(formatted(R"(<td class="{}")", each.style)) != std::string::npos)
      html += formatted(R"(<span class="key {}">{} {}</span> )", each.style, each.sign, each.name);
  }
  html += formatted(
      "<span class=\"note\">A cell has failed if one case has, known or not. Point at it for its "
      "counts.</span></p>\n<div class=\"scroll\"><table class=\"matrix\">\n"
      "<thead><tr><td></td><th scope=\"col\">all</th>{}</tr></thead>\n{}</table></div>\n",
      joined(matrix.columns().names(), "",
             [](const std::string& it) { return formatted(R"(<th scope="col">{}</th>)", it); }),
      rows);

  Strings untried;
  for (const auto& [op, dtypes] : results.offered) {
    if (!results.by_subject.contains(op)) untried.push_back(as_markup_text(op));
  }
  if (untried.empty()) return html;
  return html +
         formatted("<details><summary>{} offered and not tried</summary><p>{}</p></details>\n",
                   counted(untried.size(), "operator"), joined(untried));
}

}  // namespace tensorvet
