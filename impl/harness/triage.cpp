#include "harness/triage.hpp"

#include <algorithm>
#include <utility>

#include "harness/interrupt.hpp"
#include "harness/prune.hpp"
#include "harness/shrink.hpp"
#include "harness/vary.hpp"

namespace tensorvet {
namespace {

// Effort is counted in runs and not in seconds, so that a seed gives the same findings anywhere.
constexpr int kShrinkEffort = 3000;
constexpr int kCrashEffort = 150;
constexpr int kHangEffort = 400;

// While a hang is shrunk, a case gets this share of its time. The result is then run in full.
constexpr double kHurriedTimeLimit = 0.05;

int effort_of(const Verdict& verdict) {
  if (!verdict.failure) return 1;
  if (verdict.failure->kind == Kind::hang) return kHangEffort;
  return verdict.failure->cost_a_worker ? kCrashEffort : 1;
}

class Investigation {
 public:
  Investigation(const Lane& lane, Backend& backend, Finding found, std::span<const Cause> others,
                const std::function<bool()>& should_stop)
      : lane_(lane),
        backend_(backend),
        others_(others),
        should_stop_(should_stop),
        best_(std::move(found)) {}

  const Finding& best() const { return best_; }

  void run(const Recording& recording) {
    if (best_.failure.kind == Kind::hang) {
      shrink_hang(recording);
      return;
    }
    const Finding original = best_;
    best_.repeats = repeats();
    if (best_.repeats) {
      shrink_with(recording, 1);
      best_.repeats = repeats();
      if (best_.repeats) {
        vary(lane_, shrunk_, backend_, should_stop_, best_);
        return;
      }
      // Single runs were no fair test of the candidates.
      best_ = original;
      best_.repeats = false;
    }
    if (best_.failure.kind == Kind::crash && !crashes_alone()) return blame_an_earlier_case();
    const bool seen_again = shrink_with(recording, kRunsForAFlakyCase);
    // The traits of a case that could not be shrunk say nothing of the cause.
    if (!seen_again && !should_stop_()) best_.cause.traits = {};
  }

 private:
  bool repeats() {
    return always_repeats(*lane_.property, best_.the_case, backend_, best_.failure);
  }

  bool crashes_alone() {
    backend_.start_afresh();
    for (int run = 0; run < kRunsForAFlakyCase; ++run) {
      if (lane_.property->check(best_.the_case, backend_)
              .failure.value_or(Failure{Kind::value})
              .cost_a_worker)
        return true;
    }
    return false;
  }

  // A wild write kills whichever case next uses that memory. Its operator is not to be accused.
  void blame_an_earlier_case() {
    best_.failure.summary +=
        ", but not when it ran only this case; an earlier one may have damaged its memory";
    best_.failure.signature = kAftermath;
    best_.failure.cost_a_worker = false;  // So that no case is skipped for being like this one.
    best_.cause = {Kind::crash, std::string(kAftermath)};
  }

  void shrink_hang(const Recording& recording) {
    const Finding original = best_;
    backend_.scale_time_limit(kHurriedTimeLimit);
    const bool shrunk = shrink_with(recording, 1);
    backend_.scale_time_limit(1);
    if (!shrunk) return;
    const Case candidate = std::exchange(best_, original).the_case;
    if (!should_stop_()) adopt_if_alike(candidate, lane_.property->check(candidate, backend_));
  }

  bool adopt_if_alike(const Case& candidate, const Verdict& verdict) {
    if (!verdict.failure || !fails_alike(verdict, best_.failure)) return false;
    Finding smaller(candidate, *verdict.failure, best_.backend);
    smaller.remark = verdict.remark;
    smaller.repeats = best_.repeats;
    best_ = std::move(smaller);
    return true;
  }

  // Returns whether any candidate failed.
  bool shrink_with(const Recording& recording, int runs) {
    int effort = kShrinkEffort;
    bool shrunk = false;
    const auto trial = [&](const Case& candidate) {
      // A new edge could bring in another defect, and this one would be lost.
      if (!Traits::of(candidate).within(best_.cause.traits)) return Trial::does_not;
      const Cause cause = Cause::of(candidate, best_.failure);
      if (std::ranges::any_of(others_, [&](const Cause& other) { return other.covers(cause); }))
        return Trial::does_not;
      // What one candidate damaged would kill the next.
      if (runs > 1 && best_.failure.kind == Kind::crash) {
        backend_.start_afresh();
        effort -= kCrashEffort / 3;
      }
      for (int run = 0; run < runs; ++run) {
        if (effort <= 0 || should_stop_()) return Trial::stop;
        const Verdict verdict = lane_.property->check(candidate, backend_);
        effort -= effort_of(verdict);
        if (adopt_if_alike(candidate, verdict)) {
          shrunk = true;
          return Trial::still_fails;
        }
        if (verdict.unsupported || verdict.failure) break;
      }
      return Trial::does_not;
    };
    shrunk_ = shrink(recording, [&](Choices& choices) { return lane_.generate(choices); }, trial);
    if (lane_.property->subject == Property::Subject::state) prune_steps(best_.the_case, trial);
    return shrunk;
  }

  const Lane& lane_;
  Backend& backend_;
  std::span<const Cause> others_;
  const std::function<bool()>& should_stop_;
  Finding best_;
  Recording shrunk_;
};

}  // namespace

bool always_repeats(const Property& property, const Case& the_case, Backend& backend,
                    const Failure& failure) {
  const int reruns = failure.kind == Kind::hang ? 0 : failure.cost_a_worker ? 1 : 4;
  for (int run = 0; run < reruns; ++run) {
    if (!fails_alike(property.check(the_case, backend), failure)) return false;
  }
  return true;
}

Finding investigate(const Lane& lane, const Recording& recording, const Verdict& verdict,
                    Backend& backend, const BackendChoice& choice, std::span<const Cause> others,
                    const std::function<bool()>& should_stop) {
  TV_ASSERT(verdict.failure.has_value());
  RecordedChoices choices(recording);
  Finding found(lane.generate(choices), *verdict.failure, choice);
  found.remark = verdict.remark;
  Finding unshrunk = found;
  Investigation investigation(lane, backend, std::move(found), others, should_stop);
  try {
    investigation.run(recording);
  } catch (const Interrupted&) {
    // A hang that was shrunk in a hurry has not been confirmed.
    if (unshrunk.failure.kind == Kind::hang) return unshrunk;
  }
  return investigation.best();
}

}  // namespace tensorvet
