#pragma once

#include "harness/verdict.hpp"
#include "models/model.hpp"

namespace tensorvet {

// Runs sets of nodes as one program, with their intermediates hidden, and compares what comes out
// with what the same nodes gave one at a time. No bound is tight across a deep model, so a
// difference is only a suspicion, which a small set's bounds may then prove.
class HiddenRuns {
 public:
  // `work` is that of each node.
  HiddenRuns(const Model& model, const ModelValues& values, const std::vector<double>& work,
             Backend& backend)
      : model_(model), values_(values), work_(work), backend_(backend) {}

  // With a failure if it differs. Nothing is judged, so it counts no elements.
  Verdict compare(const NodeSet& nodes) const;

  // The case that `compare` runs.
  Case part_of(const NodeSet& nodes) const;

  // A subset that still differs in this way, and from which no one node can be taken.
  NodeSet bisect(NodeSet nodes, Kind kind, const std::function<bool()>& should_stop) const;

 private:
  const Model& model_;
  const ModelValues& values_;
  const std::vector<double>& work_;
  Backend& backend_;
};

}  // namespace tensorvet
