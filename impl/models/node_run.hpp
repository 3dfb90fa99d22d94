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

  // For later nodes to read, one for each name that the case observes: the backend's, or the
  // reference's where the backend gave none or was wrong. Empty if neither has any.
  std::vector<Tensor> results;
};

// In one run of a model. It is enough to transpose 32,000 embeddings of 4,096.
inline constexpr double kWorkForOversizedNodes = 1 << 27;

// Judges a case of one operator as operator_values would. One whose result is too large for that is
// only computed, if `spare_work` can pay for it.
NodeRun run_node(const Case& node, Backend& backend, double& spare_work);

}  // namespace tensorvet
