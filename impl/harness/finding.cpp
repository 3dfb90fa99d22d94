#include "harness/finding.hpp"

#include <algorithm>
#include <cctype>

#include "base/random.hpp"
#include "harness/state_steps.hpp"
#include "harness/wire.hpp"

namespace tensorvet {
namespace {

bool is_same_or_worse(Kind kind, Kind other) {
  return kind == other || (kind == Kind::value && other == Kind::accuracy) ||
         (other == Kind::convention &&
          (kind == Kind::value || kind == Kind::shape || kind == Kind::error));
}

// A 16-bit accumulator goes grossly wrong on long sums, and only a short one names the remedy.
bool would_hide_advice(const Failure& gross, const Failure& slight) {
  return gross.kind == Kind::value && slight.kind == Kind::accuracy &&
         gross.fits_a_narrow_accumulator && slight.fits_a_narrow_accumulator;
}

// Kernels for floats and for integers are different code; those for two widths seldom are. A case
// that uses no tensor goes with the floats, which is where a shrinker takes the others.
std::string_view family_of(DTypeSet dtypes) {
  return !dtypes.empty() && (dtypes & kFloats).empty() ? "integer" : "float";
}

Strings needs_of(const Finding& finding) {
  Strings needs = finding.cause.traits.names();
  needs.insert(needs.end(), finding.needed_details.names().begin(),
               finding.needed_details.names().end());
  return needs;
}

std::string cause_text(const Finding& finding) {
  const Cause& cause = finding.cause;
  if (cause.signature == kAftermath) return formatted("{}|{}", name_of(cause.kind), kAftermath);
  return formatted("{}|{}|{}|{}|{}", name_of(cause.kind), joined(cause.ops), cause.signature,
                   joined(needs_of(finding)), family_of(dtypes_of(finding.the_case)));
}

// What its id begins with.
std::string title_of(const Finding& finding) {
  const Cause& cause = finding.cause;
  if (cause.signature == kAftermath) return "worker";
  // A fuzzer's crash is known by its place, whichever law led there.
  if (finding.fuzzed && cause.ops.empty()) return finding.fuzzed->target;
  return id_word(cause.ops.size() == 1 ? cause.ops.front() : finding.the_case.property);
}

bool has_real_attribute(const Finding& finding) {
  return std::ranges::any_of(finding.the_case.steps.front().attributes, [&](const auto& entry) {
    return type_of(entry.second) == AttributeType::real &&
           finding.cause.traits.has(entry.first + " off its default");
  });
}

// The details that its case has by accident do not narrow a finding. But one that needs no value in
// particular may still need one of several, so it accounts for more only where the values differ.
bool covers_finding(const Finding& general, const Finding& special) {
  Cause widest = general.cause;
  Cause shown = special.cause;
  shown.details = Traits::details_of(special.the_case);
  shown.traits.add_implied();
  // An epsilon or a scale changes which values show a defect.
  if (has_real_attribute(special) && !has_real_attribute(general))
    widest.details = widest.details.without_values();
  const bool only_values_differ =
      special.cause.traits.without_values().within(general.cause.traits) &&
      special.needed_details.without_values().within(general.cause.details);
  const bool needs_a_value =
      !general.needed_details.within(general.needed_details.without_values());
  if (!only_values_differ && !needs_a_value) return widest.covers(shown);
  const Traits of_shape = general.cause.details.without_values();
  for (const std::string& name : general.cause.details.names()) {
    if (!general.needed_details.has(name) && !of_shape.has(name)) widest.details.remove(name);
  }
  return widest.covers(shown);
}

bool accounts_for(const Finding& general, const Finding& special) {
  return general.backend == special.backend && covers_finding(general, special) &&
         !covers_finding(special, general) && (general.repeats || !special.repeats) &&
         (general.seen_in & special.seen_in) == special.seen_in;
}

// The steps that carry an object's state over to another.
Strings resumptions_of(const Finding& finding) {
  static const Strings kResumptions{"CopyUpdater", "LoadCheckpoint", "LoadCursor", "LoadStates",
                                    "ToHost"};
  Strings steps;
  std::ranges::set_intersection(finding.cause.ops, kResumptions, std::back_inserter(steps));
  return steps;
}

bool is_wrong_result(Kind kind) {
  return kind == Kind::value || kind == Kind::shape || kind == Kind::state || kind == Kind::dtype ||
         kind == Kind::error;
}

// One defect of an operator has one face. One of a rewrite or of state shows in whatever comes
// next.
bool is_another_face(const Finding& finding, const Finding& other) {
  const Cause& mine = finding.cause;
  const Cause& theirs = other.cause;
  const Case& the_case = finding.the_case;
  if (finding.repeats != other.repeats || !is_wrong_result(mine.kind) ||
      !is_wrong_result(theirs.kind))
    return false;
  if (!is_state_step(the_case.steps.front().op) ||
      !is_state_step(other.the_case.steps.front().op)) {
    return !the_case.fused && the_case.steps.size() > 1 && other.the_case.steps.size() > 1 &&
           mine.ops == theirs.ops && finding.nodes == other.nodes;
  }
  if (mine.kind == Kind::error || theirs.kind == Kind::error)
    return mine.kind == theirs.kind && !mine.signature.empty() &&
           mine.signature == theirs.signature && theirs.traits.within(mine.traits);
  const bool share_a_resumption =
      !resumptions_of(finding).empty() && resumptions_of(finding) == resumptions_of(other);
  return (share_a_resumption || std::ranges::includes(mine.ops, theirs.ops)) &&
         theirs.traits.within(mine.traits) &&
         (share_a_resumption || mine.signature == theirs.signature);
}

// Of several faces, the one to show: a wrong value in a small case, under an early law.
auto plainness_of(const Finding& finding) {
  return std::tuple(finding.cause.traits.names().size(), finding.cause.kind == Kind::error,
                    finding.the_case.steps.size(), finding.property_rank, finding.id());
}

}  // namespace

Strings causal_ops(const Case& the_case) {
  if (the_case.fused) return {the_case.fused->call.op};
  Strings ops = ops_of(the_case);
  // Either gives a key its state, and a fault in saving it does not care which.
  std::ranges::replace(ops, "SetState", "Update");
  std::ranges::sort(ops);
  ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
  return ops;
}

std::string subject_of(const Case& the_case) {
  const Strings ops = the_case.fused ? causal_ops(the_case) : ops_of(the_case);
  return ops.size() == 1 && !is_state_step(ops.front()) ? ops.front() : the_case.property;
}

std::string id_word(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) {
    return std::isalnum(c) != 0 ? std::tolower(c) : '_';
  });
  return name;
}

uint64_t fingerprint_of(const Case& the_case) {
  return stable_hash(text_of(encode_case(the_case)));
}

Cause Cause::of(const Case& the_case, const Failure& failure) {
  return {failure.kind, failure.signature, causal_ops(the_case), Traits::of(the_case),
          Traits::details_of(the_case)};
}

bool Cause::covers(const Cause& other) const {
  // Empty tensors take their own paths through a runtime, so their failures are kept apart.
  return is_same_or_worse(kind, other.kind) && signature == other.signature &&
         std::ranges::includes(other.ops, ops) && traits.within(other.traits) &&
         (details.within(other.details) || !other.has_sharp_edges()) &&
         traits.has(Traits::kGradient) == other.traits.has(Traits::kGradient) &&
         traits.has(Traits::kEmpty) == other.traits.has(Traits::kEmpty);
}

bool is_same_or_worse(const Failure& failure, Kind kind, const std::string& signature) {
  return is_same_or_worse(failure.kind, kind) && failure.signature == signature;
}

bool fails_alike(const Verdict& verdict, const Failure& failure) {
  return verdict.failure && is_same_or_worse(*verdict.failure, failure.kind, failure.signature) &&
         !would_hide_advice(*verdict.failure, failure);
}

Finding::Finding(Case shrunk, Failure its_failure, BackendChoice its_backend)
    : the_case(std::move(shrunk)),
      failure(std::move(its_failure)),
      backend(std::move(its_backend)),
      cause(Cause::of(the_case, failure)),
      seen_in(dtypes_of(the_case)) {
  // Until varying the case has shown which of them matter.
  cause.details = {};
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

void Finding::absorb(const Finding& other) {
  cases += other.cases;
  first_case = std::min(first_case, other.first_case);
  relapses.insert(relapses.end(), other.relapses.begin(), other.relapses.end());
  if (relapse || !other.relapse) return;
  relapse = other.relapse;
  accepted.clear();
}

void Finding::add_needs(const std::string& extent, const SizeNeeds& needs) {
  if (needs.least > 0) circumstances.push_back(formatted("{} of {} or more", extent, needs.least));
  if (needs.tile > 0) tails.push_back(formatted("{} no multiple of {}", extent, needs.tile));
}

std::string Finding::explanation() const {
  Strings needs = needs_of(*this);
  needs.insert(needs.end(), circumstances.begin(), circumstances.end());
  needs.insert(needs.end(), tails.begin(), tails.end());
  const std::string text = needs.empty() ? "no edge" : joined(needs);
  if ((passes_in | seen_in) != seen_in)
    return formatted("{}; only {}", text, joined(seen_in.names()));
  return tried_dtypes && seen_in.members().size() > 1 ? text + "; every dtype" : text;
}

uint64_t count_from(std::string_view target, const std::vector<Finding>& findings) {
  return std::ranges::count_if(findings, [&](const Finding& it) { return it.is_from(target); });
}

bool has_same_cause(const Finding& finding, const Finding& other) {
  return title_of(finding) == title_of(other) && cause_text(finding) == cause_text(other);
}

bool is_instance_of(const Finding& finding, const Finding& general) {
  // Its own tails may lie on other axes, but one with none fails where the general one passed.
  if (!general.tails.empty() && finding.tails.empty() && finding.knows_its_needs() &&
      finding.cause.traits.within(general.cause.traits))
    return false;
  return is_another_face(finding, general) ||
         (family_of(dtypes_of(finding.the_case)) == family_of(dtypes_of(general.the_case)) &&
          covers_finding(general, finding));
}

std::vector<Finding> distinct_findings(const std::vector<Finding>& findings) {
  std::vector<Finding> distinct = findings;
  for (size_t i = distinct.size(); i-- > 0;) {
    const auto general = std::ranges::find_if(distinct, [&](const Finding& other) {
      if (!other.has_case() || !distinct[i].has_case() ||
          would_hide_advice(other.failure, distinct[i].failure))
        return false;
      return accounts_for(other, distinct[i]) ||
             (other.backend == distinct[i].backend && is_another_face(distinct[i], other) &&
              plainness_of(other) < plainness_of(distinct[i]));
    });
    if (general == distinct.end()) continue;
    general->absorb(distinct[i]);
    distinct.erase(distinct.begin() + static_cast<ptrdiff_t>(i));
  }
  std::ranges::sort(distinct, {}, [](const Finding& finding) {
    return std::pair(finding.failure.kind == Kind::convention, finding.id());
  });
  return distinct;
}

}  // namespace tensorvet
