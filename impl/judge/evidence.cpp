#include "judge/evidence.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMostReasonsOfATopic = 8;

}  // namespace

std::string Topic::text() const {
  const std::string whole = part.empty() ? subject
                            : part == kGradient || part == kRefusals
                                ? formatted("the {} of {}", part, subject)
                                : formatted("{} of {}", part, subject);
  return dtype.empty() ? whole : formatted("{} in {}", whole, dtype);
}

void Evidence::count(const Verdict& verdict) {
  ++tried;
  if (verdict.unsupported) {
    ++declined;
    if (*verdict.unsupported == kUnrepeatable) ++unrepeatable;
    if (reasons.size() < kMostReasonsOfATopic || reasons.contains(*verdict.unsupported))
      ++reasons[*verdict.unsupported];
  } else if (verdict.wrong_alone || verdict.has_a_defect()) {
    ++failed;
  } else {
    if (!verdict.vacuous) ++(verdict.is_all_coarse ? coarse : telling);
    if (verdict.is_loose || verdict.undetermined_elements > verdict.judged_elements) ++unjudged;
  }
}

Evidence& Evidence::operator+=(const Evidence& other) {
  for_each_field(
      []<class Member>(Field, Member& mine, const Member& theirs) {
        if constexpr (std::is_same_v<Member, uint64_t>) mine += theirs;
      },
      *this, other);
  for (const auto& [reason, count] : other.reasons) reasons[reason] += count;
  is_declared = is_declared || other.is_declared;
  return *this;
}

void add_evidence(EvidenceByTopic& evidence, const Topic& whole, DTypeSet dtypes,
                  const Verdict& verdict) {
  evidence[whole].count(verdict);
  for (const DType dtype : dtypes.members())
    evidence[{whole.subject, whole.part, std::string(name_of(dtype))}].count(verdict);
  if (verdict.has_a_defect()) return;
  for (const JudgedPart& part : verdict.parts) {
    Evidence& of_part = evidence[{whole.subject, part.name}];
    ++of_part.tried;
    if (part.is_telling) ++(part.is_coarse ? of_part.coarse : of_part.telling);
    if (part.is_left_off) ++of_part.left_off;
  }
}

}  // namespace tensorvet
