#include "triage/investigate.hpp"

#include <algorithm>
#include <utility>

#include "base/interrupt.hpp"
#include "case/cost.hpp"
#include "case/sequence.hpp"
#include "judge/diagnosis.hpp"
#include "triage/reduce.hpp"
#include "triage/vary.hpp"

namespace tensorvet {
namespace {

// Effort is counted in runs and not in seconds, so that a seed gives the same findings anywhere.
constexpr int kShrinkEffort = 3000;
constexpr int kCrashEffort = 150;
constexpr int kHangEffort = 400;

// A large case is shrunk to where it is just too slow, which takes a bisection.
constexpr int kLargeHangEffort = 100;

// Large cases are dear, so shrinking stops after so much of the reference's effort, and so does
// varying.
constexpr double kEffortOfAStage = 1 << 27;
constexpr int64_t kMostRepeatedElements = 1 << 15;

// Drawing such a case takes seconds, even if it turns out to be one that was tried. Shrinking ends
// when it has drawn a few.
constexpr int64_t kElementsOfADearDraw = 1 << 25;
constexpr int kDearDraws = 8;
struct TooDearToShrink {};

// While a hang is shrunk, a case gets this share of its time.
constexpr double kHurriedTimeLimit = 0.05;

int runs_worth(const Verdict& verdict, bool is_large) {
  if (!verdict.failure) return verdict.runs_worth;
  if (verdict.failure->kind == Kind::hang) return is_large ? kLargeHangEffort : kHangEffort;
  return verdict.failure->cost_a_worker ? kCrashEffort : verdict.runs_worth;
}

// Damaged memory kills a worker now by one signal and now by another.
bool shows_again(const Verdict& verdict, const Failure& failure) {
  return fails_alike(verdict.failure, failure) ||
         (failure.kind == Kind::crash && verdict.failure && verdict.failure->cost_a_worker);
}

// In a new worker, until it fails in that way or has had its share of runs. Gives their count too.
std::pair<Verdict, int> rerun_afresh(const Oracle& oracle, const Case& the_case,
                                     const Failure& failure) {
  oracle.backend.start_afresh();
  const int most = failure.kind == Kind::hang ? 1 : kRunsForAFlakyCase;
  for (int runs = 1;; ++runs) {
    Verdict verdict = oracle(the_case);
    if (runs == most || shows_again(verdict, failure)) return {std::move(verdict), runs};
  }
}

// A wild write or a stale cache spoils whichever case comes next. Its operator is not to be
// accused.
void blame_an_earlier_case(Finding& finding) {
  finding.failure.summary +=
      ", but not when it ran only this case; an earlier one may have damaged its memory";
  finding.failure.signature = kAftermath;
  finding.failure.cost_a_worker = false;  // So that no case is skipped for being like this one.
  finding.cause = {finding.failure.kind, std::string(kAftermath)};
  finding.repeats = false;
}

bool is_dear_to_draw(const Case& the_case) {
  return !the_case.is_giant && input_elements(the_case) > kElementsOfADearDraw;
}

class Investigation {
 public:
  Investigation(const Source& source, Finding found, std::span<const Cause> others,
                const std::function<bool()>& should_stop)
      : source_(source),
        backend_(source.oracle.backend),
        others_(others),
        should_stop_([&] { return effort_so_far > most_effort_ || should_stop(); }),
        best_(std::move(found)) {}
  Investigation(const Investigation&) = delete;
  Investigation& operator=(const Investigation&) = delete;

  const Finding& best() const { return best_; }

  void run(const Recording& recording) {
    if (source_.has_one_shape) {
      best_.cause.edge_conditions = best_.cause.plain_conditions = {};
      return;
    }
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
        most_effort_ = effort_so_far + kEffortOfAStage;
        vary(source_, shrunk_, should_stop_, best_);
        diagnose_narrowing(best_.the_case, backend_, best_.failure);
        return;
      }
      // Single runs were no fair test of the candidates.
      best_ = original;
      best_.repeats = false;
    }
    if (best_.failure.kind == Kind::crash &&
        !shows_again(rerun_afresh(source_.oracle, best_.the_case, best_.failure).first,
                     best_.failure))
      return blame_an_earlier_case(best_);
    const bool seen_again = shrink_with(recording, kRunsForAFlakyCase);
    // The edges of a case that could not be shrunk say nothing of the cause.
    if (!seen_again && !should_stop_()) best_.cause.edge_conditions = {};
  }

 private:
  bool repeats() { return always_repeats(source_.oracle, best_.the_case, best_.failure); }

  void shrink_hang(const Recording& recording) {
    backend_.scale_time_limit(kHurriedTimeLimit);
    shrink_with(recording, 1);
    backend_.scale_time_limit(1);
  }

  bool adopt_if_alike(const Case& candidate, const Verdict& verdict) {
    if (!fails_alike(verdict.failure, best_.failure)) return false;
    Finding smaller = Finding::of(candidate, verdict, best_.backend);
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
      if (!Conditions::edges_of(candidate).within(best_.cause.edge_conditions))
        return Trial::does_not;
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
        const Verdict verdict = source_.oracle(candidate);
        effort -= runs_worth(verdict, source_.is_large);
        if (adopt_if_alike(candidate, verdict)) {
          shrunk = true;
          return Trial::still_fails;
        }
        if (verdict.unsupported || verdict.failure) break;
      }
      return Trial::does_not;
    };
    int dear_draws = 0;
    const auto generate = [&](Choices& choices) {
      Case candidate = source_.generate(choices);
      if (is_dear_to_draw(best_.the_case) && is_dear_to_draw(candidate) &&
          ++dear_draws > kDearDraws)
        throw TooDearToShrink();
      return candidate;
    };
    shrunk_ = shrink_case(recording, generate, trial);
    // A generator of state adds steps that no answer removes, such as the other mode's save.
    if (source_.subject == Subject::state)
      CaseReducer(best_.the_case, trial).drop_steps(1, without_orphans);
    // So does a quantizer, around each operator.
    if (source_.subject == Subject::graphs) CaseReducer(best_.the_case, trial).cut_graph();
    if (source_.subject == Subject::calls)
      CaseReducer(best_.the_case, trial).drop_steps(1, with_remaining_calls);
    return shrunk;
  }

  const Source& source_;
  Backend& backend_;
  std::span<const Cause> others_;
  std::function<bool()> should_stop_;
  double most_effort_ = effort_so_far + kEffortOfAStage;
  Finding best_;
  Recording shrunk_;
};

}  // namespace

bool always_repeats(const Oracle& oracle, const Case& the_case, const Failure& failure) {
  // A typical error has been seen on several inputs already.
  if (failure.kind == Kind::hang || failure.is_of_typical_error()) return true;
  const int reruns =
      failure.cost_a_worker || input_elements(the_case) > kMostRepeatedElements ? 1 : 4;
  for (int run = 0; run < reruns; ++run) {
    if (!fails_alike(oracle(the_case).failure, failure)) return false;
  }
  return true;
}

Finding investigate(const Source& source, const Recording& recording, Finding found,
                    std::span<const Cause> others, const std::function<bool()>& should_stop) {
  Investigation investigation(source, std::move(found), others, should_stop);
  try {
    investigation.run(recording);
  } catch (const Interrupted&) {
    source.oracle.backend.scale_time_limit(1);
  } catch (const TooDearToShrink&) {
    source.oracle.backend.scale_time_limit(1);
  }
  return investigation.best();
}

std::optional<Finding> confirmed(Finding shrunk, Finding unshrunk, const Oracle& oracle,
                                 const History* history) {
  if (shrunk.cause.signature == kAftermath) return shrunk;
  const bool is_hang = unshrunk.failure.kind == Kind::hang;
  const auto as_a_sequence = [&](const Finding& finding) {
    return history == nullptr || is_hang ? std::nullopt
                                         : with_its_history(shrunk, finding, *history);
  };
  for (Finding* finding : {&shrunk, &unshrunk}) {
    if (finding == &unshrunk && identical(shrunk.the_case, unshrunk.the_case)) break;
    const auto [verdict, runs] = rerun_afresh(oracle, finding->the_case, finding->failure);
    if (!shows_again(verdict, finding->failure)) continue;
    // The time that it was really given.
    if (is_hang) finding->failure = verdict.failure.value_or(finding->failure);
    // It fails every time but the first.
    if (runs > 1 && shrunk.repeats) return as_a_sequence(*finding).value_or(*finding);
    return std::move(*finding);
  }
  if (is_hang) return std::nullopt;
  if (std::optional<Finding> sequence = as_a_sequence(unshrunk)) return sequence;
  blame_an_earlier_case(unshrunk);
  return unshrunk;
}

bool ToleratedRaces::add(const Failure& failure) {
  if (failure.kind != Kind::race || std::ranges::count(races_, failure.signature) > 0) return false;
  races_.push_back(failure.signature);
  backend_.tolerate(races_);
  return true;
}

}  // namespace tensorvet
