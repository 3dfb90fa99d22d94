#include "search/results.hpp"

#include <algorithm>

#include "base/files.hpp"

namespace tensorvet {
namespace {

// An adapter may word each reason differently.
constexpr size_t kMaxReasons = 100;

}  // namespace

void Tally::count(const Verdict& verdict, bool strict) {
  judged_elements += verdict.judged_elements;
  undetermined_elements += verdict.undetermined_elements;
  if (verdict.unsupported) {
    ++unsupported;
  } else if (verdict.failure && (strict || verdict.failure->kind != Kind::convention)) {
    ++failed;
  } else if (verdict.failure || verdict.undetermined_elements > 0 || verdict.wrong_alone) {
    ++undetermined;
  } else {
    ++passed;
    if (verdict.vacuous) ++vacuous;
  }
}

Tally& Tally::operator+=(const Tally& other) {
  for_each_field([](Field, uint64_t& mine, uint64_t theirs) { mine += theirs; }, *this, other);
  return *this;
}

SubjectTally& SubjectTally::operator+=(const SubjectTally& other) {
  all += other.all;
  strength += other.strength;
  for (const auto& [dtype, tally] : other.by_dtype) by_dtype[dtype] += tally;
  return *this;
}

SpoiltGraphs& SpoiltGraphs::operator+=(const SpoiltGraphs& other) {
  const uint64_t sum = count + other.count;
  if (count == 0 || other.first_case < first_case) *this = other;
  count = sum;
  return *this;
}

std::string ReplayedCase::name() const {
  const Path file = path;
  return file.stem() == "case" && file.has_parent_path() ? file.parent_path().filename()
                                                         : file.stem();
}

std::vector<NodeDrift> Drift::ranked() const {
  std::vector<NodeDrift> adding = nodes;
  std::erase_if(adding, [](const NodeDrift& it) { return it.added == 0; });
  std::ranges::sort(adding, {}, [](const NodeDrift& it) { return std::pair(-it.added, it.node); });
  return adding;
}

void Results::count(const std::string& subject, DTypeSet dtypes, const Verdict& verdict,
                    uint64_t case_number) {
  total.count(verdict, strict);
  SubjectTally& tally = by_subject[subject];
  tally.all.count(verdict, strict);
  for (const DType dtype : dtypes.members()) tally.by_dtype[dtype].count(verdict, strict);
  if (const std::optional<WrongAlone>& step = verdict.wrong_alone) {
    Finding finding(*step->alone, step->failure, backend);
    finding.origin = "one of several steps";
    finding.subject = step->op;
    finding.first_case = case_number;
    wrong_alone[step->op] += {1, step->failure.summary, case_number, std::move(finding)};
  }
  if (verdict.unsupported && (unsupported_reasons.size() < kMaxReasons ||
                              unsupported_reasons.contains(*verdict.unsupported))) {
    ++unsupported_reasons[*verdict.unsupported];
  }
}

std::string Results::shortfall() const {
  if (!error.empty()) return error;
  if (!complete) return has_ended ? "interrupted" : "it has not ended";
  return "";
}

void Results::add_steps_wrong_alone() {
  for (const auto& [op, graphs] : wrong_alone) {
    const auto explains = [&](const Finding& it) {
      return it.cause.ops == Strings{op} && it.failure.kind != Kind::convention;
    };
    if (graphs.finding && std::ranges::none_of(findings, explains)) add(*graphs.finding);
  }
}

}  // namespace tensorvet
