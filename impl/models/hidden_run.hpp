#pragma once

#include "judge/verdict.hpp"
#include "models/model.hpp"

namespace tensorvet {

// Runs sets of nodes as one program, with their intermediates hidden, and compares what comes out
// with what the same nodes gave one at a time. No bound is tight across a deep model, so a
// difference is only a suspicion, which a small set's bounds may then prove.
class HiddenRuns {
 public:
  HiddenRuns(const ModelRun& run, std::string_view property, Backend& backend)
      : run_(run), property_(property), backend_(backend) {}

  // With a failure if it differs. Nothing is judged, so it counts no elements.
  Verdict compare(const NodeSet& nodes) const;

  // The case that `compare` runs.
  Case part_of(const NodeSet& nodes) const;

  // A subset that still differs in this way, and from which no one node can be taken.
  NodeSet bisect(const NodeSet& nodes, Kind kind, const std::function<bool()>& should_stop) const;

  // Of all its runs, in the reference's units.
  double effort() const { return effort_; }

 private:
  const ModelRun& run_;
  std::string_view property_;
  Backend& backend_;
  mutable double effort_ = 0;
};

}  // namespace tensorvet
