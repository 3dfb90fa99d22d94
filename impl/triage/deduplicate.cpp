#include "triage/deduplicate.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "case/state_step.hpp"
#include "ir/binary_codec.hpp"

namespace tensorvet {
namespace {

bool has_real_attribute(const Finding& finding) {
  return std::ranges::any_of(finding.the_case.steps.front().attributes, [&](const auto& entry) {
    return type_of(entry.second) == AttributeType::real &&
           finding.cause.edge_conditions.has(entry.first + " off its default");
  });
}

// The plain conditions that its case has by accident do not narrow a finding. But one that needs no
// value in particular may still need one of several, so it is widened only where the values differ.
Cause widened(const Finding& general, const Finding& special) {
  Cause widest = general.cause;
  // An epsilon or a scale changes which values show a defect.
  if (has_real_attribute(special) && !has_real_attribute(general))
    widest.plain_conditions = widest.plain_conditions.without_values();
  const bool only_values_differ =
      special.cause.edge_conditions.without_values().within(general.cause.edge_conditions) &&
      special.needed_conditions.without_values().within(general.cause.plain_conditions);
  const bool needs_a_value =
      !general.needed_conditions.within(general.needed_conditions.without_values());
  if (!only_values_differ && !needs_a_value) return widest;

  const Conditions of_shape = general.cause.plain_conditions.without_values();
  for (const std::string& key : general.cause.plain_conditions.keys()) {
    if (!general.needed_conditions.has(key) && !of_shape.has(key))
      widest.plain_conditions.remove(key);
  }
  return widest;
}

// With all that its case has.
Cause as_shown(const Finding& finding) {
  Cause shown = finding.cause;
  shown.plain_conditions = Conditions::plain_of(finding.the_case);
  shown.edge_conditions.add_implied();
  return shown;
}

// A wrong rewrite or a lost state shows in whatever comes next, so its origin is what counts, and
// not the form that it takes. These are causes that say only where it may have begun.
std::vector<Cause> origins_of(const Finding& finding) {
  const Cause& cause = finding.cause;
  constexpr std::array kWrongResults{Kind::value, Kind::shape, Kind::state, Kind::dtype,
                                     Kind::error};
  if (std::ranges::count(kWrongResults, cause.kind) == 0) return {};
  if (!is_state_step(finding.the_case.steps.front().op)) {
    if (finding.the_case.steps.size() == 1 || finding.the_case.is_a_sequence) return {};
    return {{Kind::value,
             formatted("the graph of {} at {}", joined(cause.ops), joined(finding.nodes)),
             {},
             cause.edge_conditions.of_weights()}};
  }

  // The edges are held as plain conditions, so that an empty input sets nothing apart.
  const Conditions& edges = cause.edge_conditions;
  const std::string lost = cause.signature.substr(0, cause.signature.find(kOnlyInItsState));
  if (binding_of(finding.the_case) != nullptr) return {{cause.kind, lost, cause.ops}};
  if (cause.kind == Kind::error) {
    if (cause.signature.empty()) return {};
    return {{Kind::error, cause.signature, {}, {}, edges}};
  }
  std::vector<Cause> origins{{Kind::state, lost, cause.ops, {}, edges}};
  Strings resumptions = cause.ops;
  std::erase_if(resumptions, [](const std::string& op) {
    return !is_state_step(op) || !find_state_step(op)->resumes;
  });
  if (!resumptions.empty()) origins.push_back({Kind::state, "resumed", resumptions, {}, edges});
  return origins;
}

bool has_its_origin(const Finding& general, const Finding& special) {
  const std::vector<Cause> theirs = origins_of(special);
  return general.repeats == special.repeats &&
         std::ranges::any_of(origins_of(general), [&](const Cause& mine) {
           return std::ranges::any_of(theirs,
                                      [&](const Cause& other) { return mine.covers(other); });
         });
}

// Of several findings of one defect, the one to show: a wrong value in a small case, under an early
// property.
auto plainness_of(const Finding& finding) {
  return std::tuple(finding.cause.signature.ends_with(kOnlyInItsState),
                    finding.cause.edge_conditions.keys().size(), finding.cause.kind == Kind::error,
                    finding.the_case.steps.size(), finding.property_rank, finding.id());
}

bool stands_for(const Finding& general, const Finding& special) {
  if (&general == &special || !general.has_case() || !special.has_case() ||
      general.backend != special.backend || would_hide_advice(general.failure, special.failure) ||
      !accounts_for(general, special))
    return false;
  if (has_its_origin(general, special)) return plainness_of(general) < plainness_of(special);
  // An operator's defect in another dtype may be another defect.
  return !accounts_for(special, general) && (general.repeats || !special.repeats) &&
         (general.seen_in & special.seen_in) == special.seen_in;
}

// Lower is a better example of its defect.
auto complexity_of(const Finding& finding) {
  int64_t elements = 0;
  int64_t axes = 0;
  for (const Input& input : finding.the_case.inputs) {
    elements += input.size();
    axes += input.tensor.rank();
  }
  return std::tuple(dtypes_of(finding.the_case).members(), elements, axes, finding.property_rank);
}

void remember(Buckets& all, Buckets::Failures failures, const Buckets::Bucket& bucket) {
  failures.bucket = &bucket - all.buckets.data();
  const auto [entry, is_new] = all.by_symptom.try_emplace(
      stable_hash(text_of(encoded(std::pair(failures.symptom, failures.bucket)))), failures);
  if (is_new) return;
  entry->second.first_case = std::min(entry->second.first_case, failures.first_case);
  entry->second.cases += failures.cases;
}

}  // namespace

bool accounts_for(const Finding& general, const Finding& special) {
  if (!general.has_case() || !special.has_case()) return general.key() == special.key();
  // Its own tails may lie on other axes, but one with none fails where the general one passed.
  if (!general.tails.empty() && special.tails.empty() && special.knows_its_needs() &&
      special.cause.edge_conditions.within(general.cause.edge_conditions))
    return false;
  return has_its_origin(general, special) || (family_of(general) == family_of(special) &&
                                              widened(general, special).covers(as_shown(special)));
}

size_t add_finding(std::vector<Finding>& findings, Finding finding) {
  const auto known = std::ranges::find(findings, finding.key(), &Finding::key);
  if (known == findings.end()) {
    findings.push_back(std::move(finding));
    return findings.size() - 1;
  }
  // A model's nodes are part of what is reported, so there the first stands for the rest.
  if (known->nodes.empty() && complexity_of(finding) < complexity_of(*known))
    std::swap(finding, *known);
  known->absorb(finding);
  known->seen_in = known->seen_in | finding.seen_in;
  known->passes_in = known->passes_in | finding.passes_in;
  return known - findings.begin();
}

std::vector<Finding> distinct_findings(const std::vector<Finding>& findings) {
  // Only a finding that stays takes others in. So each that goes is accounted for by one in the
  // report, and not merely by one that went too.
  std::vector<Finding> distinct;
  std::vector<const Finding*> open;
  open.reserve(findings.size());
  for (const Finding& finding : findings) open.push_back(&finding);
  while (!open.empty()) {
    const size_t first = distinct.size();
    std::vector<const Finding*> rest;
    for (const Finding* finding : open) {
      const auto takes_it = [&](const Finding* other) { return stands_for(*other, *finding); };
      std::ranges::any_of(open, takes_it) ? rest.push_back(finding) : distinct.push_back(*finding);
    }
    // Those that are left stand for each other in a circle.
    if (distinct.size() == first) {
      const auto plainest =
          std::ranges::min_element(rest, {}, [](const Finding* it) { return plainness_of(*it); });
      distinct.push_back(**plainest);
      rest.erase(plainest);
    }
    open.clear();
    for (const Finding* finding : rest) {
      const auto general = std::ranges::find_if(
          distinct, [&](const Finding& kept) { return stands_for(kept, *finding); });
      general == distinct.end() ? open.push_back(finding) : general->absorb(*finding);
    }
  }
  std::ranges::sort(distinct, {}, [](const Finding& finding) {
    return std::pair(finding.failure.kind, finding.id());
  });
  return distinct;
}

Buckets::Bucket* Buckets::count(const Failures& failures, std::vector<Finding>& findings) {
  const auto found = std::ranges::find_if(
      buckets, [&](const Bucket& bucket) { return bucket.symptom.covers(failures.symptom); });
  if (found == buckets.end()) return nullptr;
  findings[found->place].cases += failures.cases;
  remember(*this, failures, *found);
  return &*found;
}

Buckets::Bucket& Buckets::begin(Bucket bucket, const Failures& failures,
                                std::vector<Finding>& findings) {
  bucket.finding.cases = failures.cases;
  bucket.finding.first_case = failures.first_case;
  bucket.place = add_finding(findings, bucket.finding);
  remember(*this, failures, buckets.emplace_back(std::move(bucket)));
  return buckets.back();
}

std::vector<Finding> Buckets::merge(const std::vector<const Buckets*>& shards) {
  std::vector<std::pair<const Failures*, const Bucket*>> all;
  for (const Buckets* shard : shards) {
    for (const auto& [hash, failures] : shard->by_symptom)
      all.emplace_back(&failures, &shard->buckets[failures.bucket]);
  }
  std::ranges::sort(all, {}, [](const auto& each) {
    return std::pair(each.first->first_case, each.first->bucket);
  });

  Buckets whole;
  std::vector<Finding> findings;
  for (const auto& [failures, own] : all) {
    if (const Bucket* taker = whole.count(*failures, findings)) {
      findings[taker->place].take_relapses(own->finding);
    } else {
      whole.begin(*own, *failures, findings);
    }
  }
  return findings;
}

}  // namespace tensorvet
