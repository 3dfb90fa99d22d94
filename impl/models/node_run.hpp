#pragma once

#include "judge/verdict.hpp"
#include "models/model.hpp"

namespace tensorvet {

// Gives a backend time for this much work, beyond that for a case. It lasts as long as this object.
class TimeAllowance {
 public:
  TimeAllowance(Backend& backend, double work);
  TimeAllowance(const TimeAllowance&) = delete;
  TimeAllowance& operator=(const TimeAllowance&) = delete;
  ~TimeAllowance() { backend_.scale_time_limit(1); }

 private:
  Backend& backend_;
};

struct NodeRun {
  Verdict verdict;
  double work = 0;
  double effort = 0;  // Of running and judging it.
  bool is_random = false;

  // For later nodes to read, one for each name that the case observes: the backend's, or the
  // reference's where the backend gave none or was wrong. Empty if neither has any.
  std::vector<Tensor> results;
};

// Empty unless every value is one.
std::vector<Tensor> tensors_in(const Outcome& outcome);

Outcome run_unjudged(const Case& node, Backend& backend);

// Runs foreign nodes that the backend does not. It is started when it is first needed.
class StandIn {
 public:
  explicit StandIn(BackendFactory make) : make_(std::move(make)) {}

  Backend& backend();

 private:
  BackendFactory make_;
  std::unique_ptr<Backend> backend_;
};

// Judges each element of a case of one operator, or a sample of a large one.
NodeRun run_node(const Case& node, Backend& backend, int threads);

}  // namespace tensorvet
