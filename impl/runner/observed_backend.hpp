#pragma once

#include "runner/backend.hpp"

namespace tensorvet {

// Stands for another backend during one check, and gathers the feedback of all its runs.
class ObservedBackend : public Backend {
 public:
  explicit ObservedBackend(Backend& backend) : backend_(backend) {}

  const Capabilities& capabilities() const override { return backend_.capabilities(); }
  void scale_time_limit(double factor) override { backend_.scale_time_limit(factor); }
  void start_afresh() override { backend_.start_afresh(); }
  void tolerate(const Strings& races) override { backend_.tolerate(races); }

  Outcome run(const Case& the_case) override {
    Outcome outcome = backend_.run_for_feedback(the_case);
    const auto& [visits, comparisons] = outcome.feedback;
    gathered.visits.insert(gathered.visits.end(), visits.begin(), visits.end());
    if (gathered.comparisons.empty()) gathered.comparisons = comparisons;
    return outcome;
  }

  Feedback gathered;

 private:
  Backend& backend_;
};

}  // namespace tensorvet
