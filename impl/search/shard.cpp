#include "search/shard.hpp"

#include <algorithm>
#include <numeric>

namespace tensorvet {
namespace {

void add_counts(const Results& shard, Results& whole) {
  whole.total += shard.total;
  for (const auto& [subject, tally] : shard.by_subject) whole.by_subject[subject] += tally;
  for (const auto& [reason, count] : shard.unsupported_reasons)
    whole.unsupported_reasons[reason] += count;
  for (const auto& [op, graphs] : shard.wrong_alone) whole.wrong_alone[op] += graphs;
  for (const auto& [topic, evidence] : shard.evidence) whole.evidence[topic] += evidence;
  for (const auto& [subject, fingerprints] : shard.passing)
    std::ranges::copy(fingerprints, std::back_inserter(whole.passing[subject]));
  add_coverage(whole.coverage, shard.coverage);
  whole.seconds = std::max(whole.seconds, shard.seconds);
  whole.complete = whole.complete && shard.complete;
  if (whole.error.empty() && !shard.complete)
    whole.error =
        formatted("shard {}: {}", shard.shard.value_or(Shard()).number, shard.shortfall());
}

}  // namespace

// Each task has a slot for each of `count` turns. The slots are laid out subject by subject, and
// cut into equal lengths.
ShardCases::ShardCases(const std::vector<Task>& tasks, Shard shard)
    : period_(tasks.size() * shard.count) {
  std::vector<size_t> order(tasks.size());
  std::iota(order.begin(), order.end(), 0);
  // Costly operators have neighbouring names.
  std::ranges::sort(order, {}, [&](size_t task) {
    return std::pair(scramble(stable_hash(tasks[task].subject)), task);
  });
  for (uint64_t slot = (shard.number - 1) * tasks.size(); slot < shard.number * tasks.size();
       ++slot)
    offsets_.push_back(slot % shard.count * tasks.size() + order[slot / shard.count]);
  std::ranges::sort(offsets_);
}

uint64_t ShardCases::among(uint64_t cases) const {
  return cases / period_ * offsets_.size() +
         (std::ranges::lower_bound(offsets_, cases % period_) - offsets_.begin());
}

Results merge_shards(const std::vector<Results>& shards) {
  const Results& first = shards.front();
  Results whole{first.backend, first.description, first.seed,
                first.strict,  first.asked_ops,   first.offered};
  whole.known_now_passing = first.known_now_passing;
  whole.definitions = first.definitions;
  whole.unchecked = first.unchecked;
  whole.accepted_gaps = first.accepted_gaps;
  whole.declines_by_design = first.declines_by_design;
  whole.default_cases = first.default_cases;
  whole.complete = true;
  std::vector<const Buckets*> buckets;
  for (const Results& shard : shards) {
    add_counts(shard, whole);
    buckets.push_back(shard.buckets.get());
  }
  whole.findings = Buckets::merge(buckets);
  whole.add_steps_wrong_alone();
  return whole;
}

}  // namespace tensorvet
