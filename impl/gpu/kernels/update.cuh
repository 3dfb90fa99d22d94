#pragma once

#include "gpu/kernels/launchers.cuh"

// The optimizers' launchers.

namespace tensorvet::cuda {

// The libraries' variants of a rule differ in these, and in the flags below.
enum class Formula : uint8_t {
  plain_sgd,
  velocity_sgd,
  buffered_sgd,
  velocity_nag,
  buffered_nag,
  adam,
  adagrad,
  adadelta,
  rmsprop,
  buffered_rmsprop,
  ftrl,
  sign_sgd,
  signum,
  lamb,
  dcasgd,
  sgld,
};

// Where weight decay enters the gradient.
enum class Decay : uint8_t { nowhere, after_clipping, before_clipping };

// A negative limit is no limit.
template <class T>
struct Hyperparameters {
  Formula formula;
  Decay decay;
  bool epsilon_under_root;
  bool centered;
  T rate;
  T shrink;      // The share of itself that the weight loses.
  T step_decay;  // The share of the weight that joins the step.
  T weight_decay;
  T rescale, clip, clip_weights;
  T momentum, gradient_share;
  T beta1, beta2, correction1, correction2;
  T epsilon, lambda, beta;
  T lower_bound, upper_bound;
};

// Any view but the first two may be omitted.
struct Parameter {
  View weight;  // The master copy, if there is one.
  View gradient;
  View narrow_weight;
  View state[3];
  View noise;
  View step;            // LAMB leaves its step here, and the weight as it was.
  const int64_t* rows;  // Of a lazy update: which row each of the gradient's is.
  int64_t row_length;
};

template <class T>
cudaError_t launch_update(Launch launch, const Hyperparameters<T>& settings,
                          const Parameter& parameter);

// LAMB's second half. `norms` holds the weight's and the step's.
template <class T>
cudaError_t launch_trusted_step(Launch launch, const Hyperparameters<T>& settings,
                                const Parameter& parameter, const T* norms);

}  // namespace tensorvet::cuda
