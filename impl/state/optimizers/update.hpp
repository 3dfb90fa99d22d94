#pragma once

#include <optional>
#include <vector>

#include "bounds/reference_tensor.hpp"
#include "state/optimizers/rules.hpp"

namespace tensorvet {

// One update of one parameter, with everything decided. It can be run, or bounded.
struct Update {
  const Optimizer& optimizer;
  StepRates rates;

  // The weight, then the key's state. These are what change.
  std::vector<Tensor> targets;

  // For a lazy update, the rows that change. The gradient and the noise then have only those.
  std::optional<Dims> rows;
  Tensor gradient;
  std::vector<double> noise;

  // In place, in float32 or float64.
  void run() const;

  // What every correct implementation leaves in the targets. It changes nothing.
  std::vector<ReferenceTensor> expected(const Arithmetic& declared = {}) const;
};

}  // namespace tensorvet
