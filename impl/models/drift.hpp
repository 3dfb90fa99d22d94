#pragma once

#include "models/node_run.hpp"
#include "search/results.hpp"

namespace tensorvet {

// Compares a model with the original that it was converted or quantized from. Results are paired by
// their names. The original runs twice, node by node: on its own values, which gives the error so
// far, and on the model's wherever those have a partner, which gives the error that each node adds.
class DriftMeter {
 public:
  // Throws unless the two take the same inputs, and have an output in common.
  DriftMeter(const Graph& model, const Graph& original, std::string_view property, Backend& backend,
             StandIn& stand_in);

  // The model has run on these inputs.
  void measure(const ModelRun& run, const std::vector<Input>& inputs);

  // Returns the drift that it gives the coverage.
  const Drift& sum_up(const std::string& original_file, ModelCoverage& coverage) const;

 private:
  // Sums of squares, over all the sets of inputs.
  struct Distance {
    double differences = 0;
    double magnitudes = 0;

    void add(const Tensor& original, const Tensor& derived);
    double error() const;
  };

  struct Pair {
    Distance added;
    Distance so_far;
    std::string cause;
  };

  void run_node_of(ModelRun& run, const Step& node);
  void find_causes(const ModelRun& run);

  const Graph& model_;
  const Graph& original_;
  std::string property_;
  Backend& backend_;
  StandIn& stand_in_;
  std::map<std::string, Pair> pairs_;  // By the name of the result.
};

// The first output that is too far from the original's. One that is not finite is left to the
// finding of an overflow, if there is one.
std::optional<Failure> loss_of(const Drift& drift, std::optional<double> max_error,
                               bool has_overflowed);

}  // namespace tensorvet
