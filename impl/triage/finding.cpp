#include "triage/finding.hpp"

#include <algorithm>
#include <cctype>

#include "base/random.hpp"

namespace tensorvet {
namespace {

std::string cause_text(const Finding& finding) {
  const Cause& cause = finding.cause;
  if (cause.signature == kAftermath) return formatted("{}|{}", name_of(cause.kind), kAftermath);
  Strings needs = cause.edge_conditions.keys();
  std::ranges::copy(finding.needed_conditions.keys(), std::back_inserter(needs));
  return formatted("{}|{}|{}|{}|{}", name_of(cause.kind), joined(cause.ops), cause.signature,
                   joined(needs), family_of(finding));
}

// What its id begins with.
std::string title_of(const Finding& finding) {
  const Cause& cause = finding.cause;
  if (cause.signature == kAftermath) return "worker";
  // A fuzzer's crash is known by its place, whichever property led there.
  if (finding.fuzzed && cause.ops.empty()) return finding.fuzzed->target;
  return id_word(cause.ops.size() == 1 ? cause.ops.front() : finding.the_case.property);
}

}  // namespace

std::string id_word(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) {
    return std::isalnum(c) != 0 ? std::tolower(c) : '_';
  });
  return name;
}

Finding::Finding(Case shrunk, Failure its_failure, BackendChoice its_backend)
    : the_case(std::move(shrunk)),
      failure(std::move(its_failure)),
      backend(std::move(its_backend)),
      cause(Cause::of(the_case, failure)),
      seen_in(dtypes_of(the_case)) {
  // Until varying the case has shown which of them matter.
  cause.plain_conditions = {};
}

Finding Finding::of(Case failing, const Verdict& verdict, BackendChoice its_backend) {
  TV_ASSERT(verdict.failure.has_value());
  Finding finding(std::move(failing), *verdict.failure, std::move(its_backend));
  finding.remark = verdict.remark;
  return finding;
}

std::string Finding::id() const {
  const std::string text = cause_text(*this) + (tails.empty() ? "" : "|" + joined(tails));
  return formatted("{}-{}-{:08x}", title_of(*this), name_of(cause.kind),
                   cause.signature == kAftermath ? 0 : stable_hash(text) >> 32);
}

std::string Finding::key() const { return title_of(*this) + "|" + cause_text(*this); }

void Finding::absorb(const Finding& other) {
  cases += other.cases;
  first_case = std::min(first_case, other.first_case);
  take_relapses(other);
}

void Finding::take_relapses(const Finding& other) {
  relapses.insert(relapses.end(), other.relapses.begin(), other.relapses.end());
  if (relapse || !other.relapse) return;
  relapse = other.relapse;
  accepted.clear();
}

void Finding::add_needs(const std::string& extent, const SizeNeeds& needs) {
  if (needs.least > 0)
    other_conditions.push_back(formatted("{} of {} or more", extent, needs.least));
  if (needs.tile > 0) tails.push_back(formatted("{} no multiple of {}", extent, needs.tile));
}

std::string Finding::explanation() const {
  Strings needs = cause.edge_conditions.wordings();
  for (const Strings& more : {needed_conditions.wordings(), other_conditions, tails})
    needs.insert(needs.end(), more.begin(), more.end());
  const std::string text = needs.empty() ? "no edge" : joined(needs);
  if ((passes_in | seen_in) != seen_in)
    return formatted("{}; only {}", text, joined(seen_in.names()));
  return tried_dtypes && seen_in.members().size() > 1 ? text + "; every dtype" : text;
}

uint64_t count_from(std::string_view target, const std::vector<Finding>& findings) {
  return std::ranges::count_if(findings, [&](const Finding& it) { return it.is_from(target); });
}

void validate(const Finding& finding) {
  if (finding.has_case()) validate_structure(finding.the_case);
  if (finding.relapse)
    validate_structure(finding.relapse->the_case ? *finding.relapse->the_case : Case());
}

// A case that uses no tensor goes with the floats, which is where a shrinker takes the others.
std::string_view family_of(const Finding& finding) {
  const DTypeSet dtypes = dtypes_of(finding.the_case);
  return !dtypes.empty() && (dtypes & kFloats).empty() ? "integer" : "float";
}

}  // namespace tensorvet
