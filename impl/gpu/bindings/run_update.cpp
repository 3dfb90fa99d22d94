#include <cmath>
#include <utility>

#include "gpu/bindings/bindings.hpp"
#include "gpu/kernels/update.cuh"

namespace tensorvet::cuda {
namespace {

// Turns each library's variant of a rule into the kernel's few formulas.
template <class T>
class Tuning {
 public:
  explicit Tuning(const Update& update) : o_(update.optimizer), step_(update.rates.step) {
    h_.decay = Decay::after_clipping;
    h_.rate = update.rates.lr;
    h_.weight_decay = update.rates.wd;
    h_.rescale = o_.rescale;
    h_.clip = o_.clip;
    h_.clip_weights = o_.clip_weights;
    h_.momentum = o_.momentum;
    h_.gradient_share = step_ == 1 ? 1 : 1 - static_cast<T>(o_.dampening);
    h_.beta1 = o_.beta1;
    h_.beta2 = o_.rule == Rule::adadelta || o_.rule == Rule::rmsprop ? o_.rho : o_.beta2;
    h_.correction1 = h_.correction2 = 1;
    h_.epsilon = o_.epsilon;
    h_.lambda = o_.lambda;
    h_.beta = o_.beta;
    h_.centered = o_.centered;
    h_.lower_bound = o_.lower_bound;
    h_.upper_bound = o_.upper_bound;
    h_.formula = tune();
  }

  const Hyperparameters<T>& settings() const { return h_; }

 private:
  Formula tune() {
    switch (o_.rule) {
      case Rule::sgd:
        return o_.momentum == 0     ? shrinking(Formula::plain_sgd)
               : is(Variant::torch) ? Formula::buffered_sgd
                                    : Formula::velocity_sgd;
      case Rule::nag:
        return o_.momentum == 0     ? shrinking(Formula::plain_sgd)
               : is(Variant::mxnet) ? Formula::velocity_nag
                                    : Formula::buffered_nag;
      case Rule::adam: return tune_adam();
      case Rule::adamw: return tune_adamw();
      case Rule::adagrad:
        if (!is(Variant::torch)) decay_in_the_step();
        return Formula::adagrad;
      case Rule::adadelta:
        if (is(Variant::torch)) return Formula::adadelta;
        h_.rate = 1;
        return shrinking(Formula::adadelta);
      case Rule::rmsprop: return tune_rmsprop();
      case Rule::signum:
        h_.shrink = h_.rate * static_cast<T>(o_.wd_lh);
        return o_.momentum == 0 ? shrinking(Formula::sign_sgd) : Formula::signum;
      case Rule::lamb:
        if (o_.bias_correction) correct_bias();
        return with_its_own_decay(Formula::lamb);
      case Rule::ftrl: return with_its_own_decay(Formula::ftrl);
      case Rule::dcasgd: return with_its_own_decay(Formula::dcasgd);
      case Rule::sgld: break;
    }
    return Formula::sgld;
  }

  Formula tune_adam() {
    correct_bias();
    if (is(Variant::torch)) return Formula::adam;
    if (is(Variant::scala)) {
      shrinking(Formula::adam);
      h_.beta1 *= static_cast<T>(std::pow(o_.beta1_decay, step_ - 1));
    } else {
      h_.decay = Decay::before_clipping;
    }
    // These two correct the rate, and so add epsilon before the correction.
    h_.rate =
        h_.rate * std::sqrt(std::exchange(h_.correction2, 1)) / std::exchange(h_.correction1, 1);
    return Formula::adam;
  }

  Formula tune_adamw() {
    shrinking(Formula::adam);
    if (is(Variant::torch)) {
      correct_bias();
    } else {
      h_.shrink = static_cast<T>(o_.eta) * h_.weight_decay;
      h_.rate *= static_cast<T>(o_.eta);
    }
    return Formula::adam;
  }

  Formula tune_rmsprop() {
    if (is(Variant::torch)) return Formula::buffered_rmsprop;
    h_.epsilon_under_root = true;
    h_.decay = Decay::before_clipping;
    if (is(Variant::scala)) decay_in_the_step();
    return Formula::rmsprop;
  }

  bool is(Variant variant) const { return o_.variant == variant; }

  Formula with_its_own_decay(Formula formula) {
    h_.decay = Decay::nowhere;
    return formula;
  }

  Formula shrinking(Formula formula) {
    h_.shrink = h_.rate * h_.weight_decay;
    return with_its_own_decay(formula);
  }

  void decay_in_the_step() {
    h_.decay = Decay::nowhere;
    h_.step_decay = h_.weight_decay;
    h_.epsilon_under_root = true;
  }

  void correct_bias() {
    h_.correction1 = 1 - static_cast<T>(std::pow(o_.beta1, step_));
    h_.correction2 = 1 - static_cast<T>(std::pow(o_.beta2, step_));
  }

  const Optimizer& o_;
  int64_t step_;
  Hyperparameters<T> h_{};
};

template <class T>
void update_in(const Queue& queue, const Update& update, DType working) {
  const Optimizer& optimizer = update.optimizer;
  const bool has_master = update.targets.size() > 1 + optimizer.slots.size();
  const Tensor& weight = has_master ? update.targets.back() : update.targets.front();
  // That is how MXNet skips a step whose loss overflowed.
  if (optimizer.rule == Rule::adamw && optimizer.variant != Variant::torch &&
      optimizer.rescale == 0) {
    if (has_master) queue.copy(weight, update.targets.front());
    return;
  }
  const Dims rows = update.rows.value_or(Dims{});
  const Tensor rows_on_device =
      queue.upload(Tensor::from_integers(DType::int64, {std::ssize(rows)}, rows));
  const Tensor noise =
      queue.upload(Tensor::from_reals(working, {std::ssize(update.noise)}, update.noise));
  const Tensor step = queue.scratch(working, {optimizer.rule == Rule::lamb ? weight.size() : 0});
  Parameter parameter{
      .weight = view_of(weight),
      .gradient = view_of(update.gradient),
      .narrow_weight = has_master ? view_of(update.targets.front()) : View{},
      .noise = update.noise.empty() ? View{} : view_of(noise),
      .step = view_of(step),
      .rows = rows.empty() ? nullptr : reinterpret_cast<const int64_t*>(rows_on_device.data()),
      .row_length = update.gradient.size() / std::max<int64_t>(std::ssize(rows), 1)};
  for (size_t slot = 0; slot < optimizer.slots.size(); ++slot)
    parameter.state[slot] = view_of(update.targets[1 + slot]);

  const Hyperparameters<T> settings = Tuning<T>(update).settings();
  check(launch_update(queue.in(working), settings, parameter));
  if (optimizer.rule != Rule::lamb) return;
  const Tensor norms = queue.scratch(working, {2});
  for (const int64_t i : {0, 1}) {
    queue.reduce({Fold::sum, Folding::Term::square, Folding::Finish::root}, i == 0 ? weight : step,
                 narrowed_to(norms, 0, i, 1), {1, weight.size()});
  }
  check(launch_trusted_step(queue.in(working), settings, parameter,
                            reinterpret_cast<const T*>(norms.data())));
}

}  // namespace

void run_update(const Queue& queue, const Update& update) {
  const DType working = working_dtype({update.gradient.dtype()});
  (working == DType::float64 ? update_in<double> : update_in<float>)(queue, update, working);
}

}  // namespace tensorvet::cuda
