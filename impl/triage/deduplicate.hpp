#pragma once

#include <map>

#include "triage/finding.hpp"

namespace tensorvet {

// Deduplication: many failures, one finding for each defect.

// Whether the defect that `general` shows would also give `special`.
bool accounts_for(const Finding& general, const Finding& special);

// Merges it with the finding of the same key, if there is one. Returns its place.
size_t add_finding(std::vector<Finding>& findings, Finding finding);

// Leaves out each finding that another accounts for, and puts the most harmful first.
std::vector<Finding> distinct_findings(const std::vector<Finding>& findings);

// All that decides whether a failure is worth shrinking.
struct Symptom {
  Cause cause;
  DTypeSet dtypes;
  size_t property_rank = 0;

  // Another dtype may mean another defect, and an earlier property gives a plainer example, so
  // either is worth one more shrink.
  bool covers(const Symptom& later) const {
    return property_rank <= later.property_rank && cause.covers(later.cause) &&
           (later.dtypes.empty() || !(dtypes & later.dtypes).empty());
  }

  TV_FIELDS(cause, dtypes, property_rank)
};

// The failures of a run. Each is counted in the first bucket that covers it, and only one that none
// covers is shrunk, to begin a bucket of its own.
struct Buckets {
  struct Bucket {
    Symptom symptom;   // Of the failures that it takes.
    Finding finding;   // As it was shrunk.
    size_t place = 0;  // Of the finding that it counts towards, among the run's.

    TV_FIELDS(symptom, finding, place)
  };

  // Failures with one symptom. They are kept so that the shards of a run can be deduplicated as
  // one.
  struct Failures {
    Symptom symptom;
    uint64_t first_case = 0;
    uint64_t cases = 1;
    size_t bucket = 0;

    TV_FIELDS(symptom, first_case, cases, bucket)
  };

  // Returns the bucket that took them, or null if none covers them.
  Bucket* count(const Failures& failures, std::vector<Finding>& findings);
  // `failures` are those that were shrunk to the bucket's finding.
  Bucket& begin(Bucket bucket, const Failures& failures, std::vector<Finding>& findings);

  // As one run would have: in the order of their cases.
  static std::vector<Finding> merge(const std::vector<const Buckets*>& shards);

  std::vector<Bucket> buckets;
  std::map<uint64_t, Failures> by_symptom;  // Under its hash.

  TV_FIELDS(buckets, by_symptom)
};

}  // namespace tensorvet
