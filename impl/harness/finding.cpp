#include "harness/finding.hpp"

#include <algorithm>
#include <cctype>

#include "base/random.hpp"

namespace tensorvet {
namespace {

bool is_same_or_worse(Kind kind, Kind other) {
  return kind == other || (kind == Kind::value && other == Kind::accuracy) ||
         (other == Kind::convention &&
          (kind == Kind::value || kind == Kind::shape || kind == Kind::error));
}

// Kernels for floats and for integers are different code; those for two widths seldom are. A case
// that uses no tensor goes with the floats, which is where a shrinker takes the others.
std::string_view family_of(DTypeSet dtypes) {
  return !dtypes.empty() && (dtypes & kFloats).empty() ? "integer" : "float";
}

bool accounts_for(const Finding& general, const Finding& special) {
  return general.backend == special.backend && general.cause.covers(special.cause) &&
         !special.cause.covers(general.cause) && (general.repeats || !special.repeats) &&
         (general.seen_in & special.seen_in) == special.seen_in;
}

}  // namespace

Strings causal_ops(const Case& the_case) {
  Strings ops = ops_of(the_case);
  // Either gives a key its state, and a fault in saving it does not care which.
  std::ranges::replace(ops, "SetState", "Update");
  std::ranges::sort(ops);
  ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
  return ops;
}

Cause Cause::of(const Case& the_case, const Failure& failure) {
  return {failure.kind, failure.signature, causal_ops(the_case), Traits::of(the_case)};
}

bool Cause::covers(const Cause& other) const {
  // Empty tensors take their own paths through a runtime, so their failures are kept apart.
  return is_same_or_worse(kind, other.kind) && signature == other.signature &&
         std::ranges::includes(other.ops, ops) && traits.within(other.traits) &&
         traits.has(Traits::kEmpty) == other.traits.has(Traits::kEmpty);
}

bool is_same_or_worse(const Failure& failure, Kind kind, const std::string& signature) {
  return is_same_or_worse(failure.kind, kind) && failure.signature == signature;
}

Finding::Finding(Case shrunk, Failure its_failure, BackendChoice its_backend)
    : the_case(std::move(shrunk)),
      failure(std::move(its_failure)),
      backend(std::move(its_backend)),
      cause(Cause::of(the_case, failure)),
      seen_in(dtypes_of(the_case)) {}

std::string Finding::id() const {
  std::string subject = cause.ops.size() == 1 ? cause.ops.front() : the_case.property;
  std::ranges::transform(subject, subject.begin(), [](unsigned char c) { return std::tolower(c); });
  const uint64_t hash = stable_hash(
      formatted("{}|{}|{}|{}|{}", name_of(cause.kind), joined(cause.ops), cause.signature,
                joined(cause.traits.names()), family_of(dtypes_of(the_case))));
  return formatted("{}-{}-{:08x}", subject, name_of(cause.kind), hash >> 32);
}

std::vector<Finding> distinct_findings(const std::vector<Finding>& findings) {
  std::vector<Finding> distinct;
  std::vector<const Finding*> covered;
  for (const Finding& finding : findings) {
    const auto covers_it = [&](const Finding& other) { return accounts_for(other, finding); };
    if (std::ranges::any_of(findings, covers_it)) {
      covered.push_back(&finding);
    } else {
      distinct.push_back(finding);
    }
  }
  for (const Finding* finding : covered) {
    const auto general = std::ranges::find_if(
        distinct, [&](const Finding& other) { return accounts_for(other, *finding); });
    TV_ASSERT(general != distinct.end());
    general->cases += finding->cases;
  }
  std::ranges::sort(distinct, {}, [](const Finding& finding) {
    return std::pair(finding.failure.kind == Kind::convention, finding.id());
  });
  return distinct;
}

}  // namespace tensorvet
