#pragma once

#include "search/mutator.hpp"

namespace tensorvet {

// A short search for the code of one task that its planned cases may miss. It follows the leads of
// a few cases, and of each that then reaches new code. Its cases depend on the seed and on the
// feedback alone.
class Pursuit {
 public:
  // An operator or a kernel is pursued in the first of its tasks.
  static bool suits(const Plan& plan, size_t task);

  Pursuit(const Task& task, uint64_t seed, uint64_t small_cases);

  // Null at its end. The case and the recording last until the next call.
  const FuzzCase* next();
  const Recording& recording() const { return recording_; }

  // Of that case.
  void learn(Feedback feedback);

 private:
  std::optional<FuzzInput> next_input();

  // A parent is cut to what its places need, or its children would soon spend the effort.
  std::optional<FuzzInput> next_trim();

  FuzzCases cases_;
  Random random_;
  uint64_t patience_;  // Cases in a row that may reach nothing new.
  uint64_t most_cases_;
  Leads leads_;
  std::vector<Parent> parents_;
  std::vector<std::vector<uint32_t>> places_;  // That each was the first to reach.
  struct {
    size_t parent = 0;
    size_t step = 0;
    int64_t tried = 0;  // The extent at that step, if a cut of it has just run.
  } trim_;
  std::optional<Parent> last_;
  FuzzCase drawn_{};
  Recording recording_;
  uint64_t count_ = 0;
  uint64_t last_fruit_ = 0;
  double effort_ = 0;
};

}  // namespace tensorvet
