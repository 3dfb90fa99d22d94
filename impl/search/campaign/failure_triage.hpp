#pragma once

#include <atomic>
#include <mutex>

#include "search/campaign/campaign.hpp"

namespace tensorvet {

struct NumberedCase {
  uint64_t index;  // A pursuit's cases all have that of the one before them.
  const Task& task;
  bool is_large;
  const Case& the_case;
  const Recording* recording = nullptr;  // Unless the plan can draw it again.
};

// Counts each failure of a campaign in a bucket, or else shrinks it, confirms it and makes it a
// finding. Any job may call it.
class FailureTriage {
 public:
  // Of a failure. The last three are hangs that could not be confirmed.
  enum class Standing : uint8_t { reported, known, unrepeatable, stalled, unanswered, too_slow };

  // Returns, with the lock held again, once no job is at an earlier case.
  using WaitForTurn = std::function<void(std::unique_lock<std::mutex>&)>;

  // `mutex` guards the results.
  FailureTriage(const Plan& plan, const Property& sequences, const CampaignOptions& options,
                Results& results, std::mutex& mutex, std::function<bool()> should_stop)
      : plan_(plan),
        sequences_(sequences),
        options_(options),
        should_stop_(std::move(should_stop)),
        mutex_(mutex),
        results_(results) {}

  // `failure` is the verdict's. The caller does not hold the mutex.
  Standing take(const NumberedCase& drawn, const Verdict& verdict, const Failure& failure,
                Backend& backend, const WaitForTurn& wait_for_turn);

  // Whether the failure of some finding costs a worker.
  bool has_costly_findings() const { return has_costly_findings_; }

  // Once every job has ended.
  Buckets release_buckets() { return std::move(buckets_); }

 private:
  bool is_known(const Finding& finding) const;
  bool needs_confirming(const Finding& finding);
  std::optional<Relapse> relapse_of(const Task& task, const Case& the_case, const Failure& failure,
                                    Backend& backend) const;
  Standing begin_bucket(Finding finding, const Symptom& symptom, uint64_t index);
  std::optional<Standing> count_in_a_bucket(const Symptom& symptom, uint64_t index,
                                            const std::optional<Relapse>& relapse);

  const Plan& plan_;
  const Property& sequences_;
  const CampaignOptions& options_;
  std::function<bool()> should_stop_;
  std::atomic<bool> has_costly_findings_ = false;

  std::mutex& mutex_;  // Guards all that follows.
  Results& results_;
  Buckets buckets_;
  std::vector<Standing> standings_;  // Of each bucket.
  uint64_t aftermaths_ = 0;
};

}  // namespace tensorvet
