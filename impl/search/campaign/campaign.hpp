#pragma once

#include <functional>
#include <optional>

#include "base/interrupt.hpp"
#include "search/plan.hpp"
#include "search/results.hpp"
#include "triage/known.hpp"

namespace tensorvet {

struct CampaignOptions {
  BackendChoice backend;
  Selection selection;
  uint64_t seed = 0;
  std::optional<uint64_t> cases;  // Without either limit, the plan's default.
  std::optional<double> seconds;
  int jobs = 1;
  bool strict = false;
  std::optional<Shard> shard;  // `cases` counts those of all the shards.
  const KnownFindings* known = nullptr;
  double case_seconds = kUsualCaseSeconds;
};

// Once --time is up, a failure is shrunk for this long, and then all work is cancelled.
inline constexpr double kShrinkingGraceSeconds = 1;
inline constexpr double kCancellingSeconds = 1.5;

// That of a search which begins now.
Deadline deadline_of(const CampaignOptions& options);

// Of a case that was still running at that deadline.
bool may_be_a_hang(const Unanswered& wait, const CampaignOptions& options);

// After a signal, or once a search that began at `start` is so far past its --time.
bool is_time_to_stop(const CampaignOptions& options, Clock::time_point start, double grace_seconds);

// Told how a campaign is going, on the thread that began it.
struct CampaignListener {
  std::function<void(Backend&)> on_backend;
  // `planned_cases` is empty if only time limits the run.
  std::function<void(const Results&, std::optional<uint64_t> planned_cases)> on_start;
  std::function<void(const Results&)> on_progress;
};

// Runs numbered cases on `jobs` backends at once. New failures are investigated in the order of
// their numbers, so that the findings do not depend on the count of jobs. Throws if it cannot
// begin; after that, an interrupt or an error ends it with the results so far.
Results run_campaign(Properties properties, const BackendFactory& make_backend,
                     const CampaignOptions& options, const CampaignListener& listener = {});

}  // namespace tensorvet
