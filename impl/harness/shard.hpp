#pragma once

#include "harness/plan.hpp"
#include "harness/results.hpp"

namespace tensorvet {

// The cases of a run that fall to one shard. Each shard gets as many, and as few subjects as can be
// are cut between two: a subject's failures are then investigated just as in the whole run.
class ShardCases {
 public:
  ShardCases(const std::vector<Lane>& lanes, Shard shard);

  // The run's number for this shard's case at `position`. They ascend together.
  uint64_t at(uint64_t position) const {
    return position / offsets_.size() * period_ + offsets_[position % offsets_.size()];
  }

  // How many of the run's first `cases` are this shard's.
  uint64_t among(uint64_t cases) const;

 private:
  uint64_t period_;
  std::vector<uint64_t> offsets_;
};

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
};

// A shard's failures before they are grouped, so that all shards' can be grouped together.
struct Ledger {
  struct Investigated {
    Symptom symptom;  // Of the failures that it stands for.
    Finding finding;
  };

  struct Failed {
    Symptom symptom;
    uint64_t first_case;
    uint64_t cases;
    size_t investigated;  // Which of those took them in this shard.
  };

  std::vector<Investigated> investigated;
  std::vector<Failed> failed;
};

// Adds up the results of all the shards of a run. Their failures are grouped in the order of their
// cases, as a campaign does.
Results merge_shards(const std::vector<Results>& shards);

}  // namespace tensorvet
