#include "gpu/kernels/grid.cuh"
#include "gpu/kernels/update.cuh"

namespace tensorvet::cuda {
namespace {

// One element's update. `state` is in the order of the optimizer's slots.
template <class T>
struct Stepper {
  const Hyperparameters<T>& h;
  T weight;
  T state[3];

  // A share of zero leaves even an infinite weight alone.
  __device__ T share_of_weight(T share) const { return share == 0 ? 0 : share * weight; }

  __device__ static T limited(T x, T limit) {
    return limit < 0 ? x : smaller(larger(x, -limit), limit);
  }
  __device__ static T sign(T x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }
  __device__ static T follow(T& average, T inertia, T sample) {
    return average = inertia * average + (1 - inertia) * sample;
  }

  __device__ T deviation(T square) const {
    return h.epsilon_under_root ? sqrt(square + h.epsilon) : sqrt(square) + h.epsilon;
  }

  __device__ T prepared(T gradient) const {
    const T decay = h.decay == Decay::nowhere ? 0 : share_of_weight(h.weight_decay);
    if (h.decay == Decay::before_clipping) return limited(h.rescale * gradient + decay, h.clip);
    return limited(h.rescale * gradient, h.clip) + decay;
  }

  __device__ T adam_direction(T g) {
    const T mean = follow(state[0], h.beta1, g) / h.correction1;
    return mean / deviation(follow(state[1], h.beta2, g * g) / h.correction2);
  }

  __device__ T rmsprop_direction(T g) {
    const T square = follow(state[0], h.beta2, g * g);
    const T mean = h.centered ? follow(state[1], h.beta2, g) : 0;
    return g / deviation(square - mean * mean) + share_of_weight(h.step_decay);
  }

  __device__ T adadelta_direction(T g) {
    const T step =
        g * sqrt(state[1] + h.epsilon) / sqrt(follow(state[0], h.beta2, g * g) + h.epsilon);
    follow(state[1], h.beta2, step * step);
    return step;
  }

  __device__ T ftrl_weight(T g) {
    const T root_before = sqrt(state[1]);
    const T root = sqrt(state[1] += g * g);
    const T z = state[0] = state[0] + g - (root - root_before) * weight / h.rate;
    if (fabs(z) <= h.lambda) return 0;
    return (copysign(h.lambda, z) - z) / ((h.beta + root) / h.rate + h.weight_decay);
  }

  __device__ T dcasgd_change(T g) {
    const bool has_momentum = h.momentum != 0;
    const T moved = weight - (has_momentum ? state[1] : state[0]);
    const T change = -h.rate * (g + share_of_weight(h.weight_decay) + h.lambda * g * g * moved);
    state[1] = weight;
    state[0] = has_momentum ? h.momentum * state[0] + change : weight;
    return has_momentum ? state[0] : change;
  }

  __device__ T accelerated(T& velocity, T push) const {
    return velocity = h.momentum * velocity + push;
  }

  // The new weight, or for LAMB the step.
  __device__ T result(T gradient, T noise) {
    const T g = prepared(gradient);
    const T shrunk = weight - share_of_weight(h.shrink);
    switch (h.formula) {
      case Formula::plain_sgd: return shrunk - h.rate * g;
      case Formula::velocity_sgd: return weight + accelerated(state[0], -h.rate * g);
      case Formula::buffered_sgd:
        return weight - h.rate * accelerated(state[0], h.gradient_share * g);
      case Formula::velocity_nag: {
        const T slowed = h.momentum * state[0];
        return weight - slowed + (1 + h.momentum) * accelerated(state[0], -h.rate * g);
      }
      case Formula::buffered_nag:
        return weight - h.rate * (g + h.momentum * accelerated(state[0], g));
      case Formula::adam: return shrunk - h.rate * adam_direction(g);
      case Formula::adagrad:
        return weight - h.rate * (g / deviation(state[0] += g * g) + share_of_weight(h.step_decay));
      case Formula::adadelta: return shrunk - h.rate * adadelta_direction(g);
      case Formula::rmsprop: {
        const T change = -h.rate * rmsprop_direction(g);
        return limited(weight + (h.centered ? accelerated(state[2], change) : change),
                       h.clip_weights);
      }
      case Formula::buffered_rmsprop: {
        const T direction = rmsprop_direction(g);
        if (h.momentum == 0) return weight - h.rate * direction;
        return weight - h.rate * (h.centered ? accelerated(state[2], direction)
                                             : accelerated(state[1], direction));
      }
      case Formula::ftrl: return ftrl_weight(g);
      case Formula::sign_sgd: return shrunk - h.rate * sign(gradient);
      case Formula::signum: return shrunk + h.rate * sign(follow(state[0], h.momentum, -g));
      case Formula::lamb: return adam_direction(g) + share_of_weight(h.weight_decay);
      case Formula::dcasgd: return weight + dcasgd_change(g);
      default: return weight - h.rate / 2 * g + sqrt(h.rate) * noise;
    }
  }
};

template <class T>
__device__ Pack<T> load_if_given(const View& view, Span span) {
  return view.base == nullptr ? Pack<T>{} : load<T>(view, span);
}

template <class T>
__device__ void store_if_given(const View& view, Span span, const Pack<T>& pack) {
  if (view.base != nullptr) store(view, span, pack);
}

// A pack never crosses the end of a row, so it is in one piece in a lazy update's targets too.
template <class T>
__global__ void update(TENSORVET_ARGUMENT Hyperparameters<T> settings,
                       TENSORVET_ARGUMENT Parameter of, int64_t packs_in_row, int64_t packs) {
  for_each_item(packs, [&](int64_t pack) {
    const int64_t row = of.rows == nullptr ? 0 : pack / packs_in_row;
    const Span in_row = span_from((pack - row * packs_in_row) * kPackSize, of.row_length);
    const Span given{row * of.row_length + in_row.first, in_row.size};
    const Span target{(of.rows == nullptr ? 0 : of.rows[row] * of.row_length) + in_row.first,
                      in_row.size};

    const Pack<T> gradient = load<T>(of.gradient, given);
    const Pack<T> noise = load_if_given<T>(of.noise, given);
    const Pack<T> weight = load<T>(of.weight, target);
    Pack<T> state[3];
#pragma unroll
    for (int slot = 0; slot < 3; ++slot) state[slot] = load_if_given<T>(of.state[slot], target);
    const Pack<T> results = pack_of<T>([&](int k) {
      Stepper<T> stepper{settings, weight.at[k], {state[0].at[k], state[1].at[k], state[2].at[k]}};
      const T result = stepper.result(gradient.at[k], noise.at[k]);
#pragma unroll
      for (int slot = 0; slot < 3; ++slot) state[slot].at[k] = stepper.state[slot];
      return result;
    });
#pragma unroll
    for (int slot = 0; slot < 3; ++slot) store_if_given(of.state[slot], target, state[slot]);
    const bool is_lamb = settings.formula == Formula::lamb;
    store(is_lamb ? of.step : of.weight, target, results);
    if (!is_lamb) store_if_given(of.narrow_weight, target, results);
  });
}

template <class T>
__global__ void trusted_step(TENSORVET_ARGUMENT Hyperparameters<T> settings,
                             TENSORVET_ARGUMENT Parameter of, const T* norms) {
  T weight_norm = norms[0];
  if (settings.lower_bound >= 0) weight_norm = larger(weight_norm, settings.lower_bound);
  if (settings.upper_bound >= 0) weight_norm = smaller(weight_norm, settings.upper_bound);
  const T rate = settings.rate * (weight_norm == 0 || norms[1] == 0 ? 1 : weight_norm / norms[1]);
  for_each_span(of.weight.count, [&](Span span) {
    const Pack<T> weight = load<T>(of.weight, span);
    const Pack<T> step = load<T>(of.step, span);
    const Pack<T> results = pack_of<T>([&](int k) { return weight.at[k] - rate * step.at[k]; });
    store(of.weight, span, results);
    store_if_given(of.narrow_weight, span, results);
  });
}

}  // namespace

template <class T>
cudaError_t launch_update(Launch launch, const Hyperparameters<T>& settings,
                          const Parameter& parameter) {
  if (parameter.gradient.count == 0) return cudaSuccess;
  const int64_t packs_in_row = divided_up(parameter.row_length, kPackSize);
  const int64_t packs = parameter.gradient.count / parameter.row_length * packs_in_row;
  return launch_items(launch, update<T>, packs, settings, parameter, packs_in_row, packs);
}

template <class T>
cudaError_t launch_trusted_step(Launch launch, const Hyperparameters<T>& settings,
                                const Parameter& parameter, const T* norms) {
  return launch_spans(launch, trusted_step<T>, parameter.weight.count, settings, parameter, norms);
}

template cudaError_t launch_update(Launch, const Hyperparameters<float>&, const Parameter&);
template cudaError_t launch_update(Launch, const Hyperparameters<double>&, const Parameter&);
template cudaError_t launch_trusted_step(Launch, const Hyperparameters<float>&, const Parameter&,
                                         const float*);
template cudaError_t launch_trusted_step(Launch, const Hyperparameters<double>&, const Parameter&,
                                         const double*);

}  // namespace tensorvet::cuda
