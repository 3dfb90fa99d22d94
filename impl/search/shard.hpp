#pragma once

#include "search/plan.hpp"
#include "search/results.hpp"

namespace tensorvet {

// The cases of a run that fall to one shard. Each shard gets as many, and as few subjects as can be
// are cut between two: a subject's failures are then investigated just as in the whole run.
class ShardCases {
 public:
  ShardCases(const std::vector<Task>& tasks, Shard shard);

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

// Adds up the results of all the shards of a run. Their failures are grouped in the order of their
// cases, as a campaign does.
Results merge_shards(const std::vector<Results>& shards);

}  // namespace tensorvet
