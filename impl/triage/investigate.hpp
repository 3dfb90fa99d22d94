#pragma once

#include <functional>

#include "triage/history.hpp"

namespace tensorvet {

// How many runs a failure that does not always repeat is given to show itself.
inline constexpr int kRunsForAFlakyCase = 12;

// Reruns a failing case to learn whether it always fails in that way.
bool always_repeats(const Oracle& oracle, const Case& the_case, const Failure& failure);

// Shrinks a failure of the case that `recording` makes, with a bounded effort, and explains it. It
// is not shrunk into a case that one of `others` accounts for. Once `should_stop` says so, or the
// run is cancelled, what has been reached is returned. A hang is shrunk in a hurry, so the result
// must be confirmed.
Finding investigate(const Source& source, const Recording& recording, Finding found,
                    std::span<const Cause> others, const std::function<bool()>& should_stop);

// What a new worker makes of a finding: the shrunk one, or else the unshrunk one, or else that with
// the calls that it needs before it, or else one that accuses no operator. A hang that comes of
// neither was a stall, and leaves no finding.
std::optional<Finding> confirmed(Finding shrunk, Finding unshrunk, const Oracle& oracle,
                                 const History* history = nullptr);

// While it lasts, the backend's kernels run on past the races that are added.
class ToleratedRaces {
 public:
  explicit ToleratedRaces(Backend& backend) : backend_(backend) {}
  ToleratedRaces(const ToleratedRaces&) = delete;
  ToleratedRaces& operator=(const ToleratedRaces&) = delete;
  ~ToleratedRaces() {
    if (!races_.empty()) backend_.tolerate({});
  }

  // False if it is no race, or one that cannot be run past.
  bool add(const Failure& failure);

 private:
  Backend& backend_;
  Strings races_;
};

}  // namespace tensorvet
