#pragma once

#include <array>
#include <span>
#include <vector>

#include "state/optimizers/optimizer.hpp"

// Every update rule, once, over any arithmetic: machine floats to run it, and Estimates to bound
// it.

namespace tensorvet {

// What changes from one update to the next.
struct StepRates {
  double lr;     // After the schedule and the key's multiplier.
  double wd;     // After the key's multiplier.
  int64_t step;  // Of this key, from 1.
};

template <class Number>
struct ParameterElement {
  Number weight;
  Number gradient;
  std::array<Number, 3> state;  // In the order of the optimizer's slots.
  Number noise;                 // Standard normal, for SGLD.
};

template <class Math>
class Rules {
 public:
  using N = typename Math::Number;
  using Element = ParameterElement<N>;

  Rules(const Math& math, const Optimizer& optimizer, const StepRates& rates)
      : math_(math),
        o_(optimizer),
        step_(rates.step),
        lr_(math.setting(rates.lr)),
        wd_(math.setting(rates.wd)),
        mu_(math.setting(optimizer.momentum)),
        epsilon_(math.setting(optimizer.epsilon)),
        correction1_(math.one_minus(math.power(optimizer.beta1, rates.step))),
        correction2_(math.one_minus(math.power(optimizer.beta2, rates.step))) {}

  void apply(std::span<Element> elements) const {
    if (o_.rule == Rule::lamb) return lamb(elements);
    for (Element& each : elements) apply_to(each);
  }

 private:
  void apply_to(Element& e) const {
    switch (o_.rule) {
      case Rule::sgd: return sgd(e);
      case Rule::nag: return nag(e);
      case Rule::adam: return adam(e);
      case Rule::adamw: return adamw(e);
      case Rule::adagrad: return adagrad(e);
      case Rule::adadelta: return adadelta(e);
      case Rule::rmsprop: return o_.variant == Variant::torch ? torch_rmsprop(e) : rmsprop(e);
      case Rule::ftrl: return ftrl(e);
      case Rule::signum: return signum(e);
      case Rule::dcasgd: return dcasgd(e);
      case Rule::sgld: return sgld(e);
      case Rule::lamb: break;
    }
  }

  void sgd(Element& e) const {
    const N h = decayed_gradient(e);
    N& m = e.state[0];
    if (o_.momentum == 0) {
      e.weight = shrunk(e, lr_ * wd_) - lr_ * gradient(e);
    } else if (o_.variant != Variant::torch) {
      e.weight = e.weight + keep(m, mu_ * m - lr_ * h);
    } else {
      const N share = step_ == 1 ? setting(1) : math_.one_minus(setting(o_.dampening));
      e.weight = e.weight - lr_ * keep(m, mu_ * m + share * h);
    }
  }

  void nag(Element& e) const {
    if (o_.momentum == 0) return sgd(e);
    const N h = decayed_gradient(e);
    N& m = e.state[0];
    if (o_.variant == Variant::mxnet) {
      const N slowed = math_.reread(mu_ * m);
      e.weight = e.weight - slowed + (setting(1) + mu_) * keep(m, slowed - lr_ * h);
    } else {
      e.weight = e.weight - lr_ * (h + mu_ * keep(m, mu_ * m + h));
    }
  }

  void adam(Element& e) const {
    if (o_.variant == Variant::torch) {
      e.weight = e.weight - lr_ * corrected_direction(e, decayed_gradient(e));
      return;
    }
    // Here epsilon is added before the correction, and not after it.
    const N rate = math_.divide(lr_ * math_.root(correction2_), correction1_);
    if (o_.variant == Variant::mxnet) {
      e.weight = e.weight - rate * direction(e, gradient_clipped_with_decay(e), setting(o_.beta1));
    } else {
      const N beta1 = setting(o_.beta1) * math_.power(o_.beta1_decay, step_ - 1);
      e.weight = shrunk(e, lr_ * wd_) - rate * direction(e, gradient(e), beta1);
    }
  }

  void adamw(Element& e) const {
    if (o_.variant == Variant::torch) {
      e.weight = shrunk(e, lr_ * wd_) - lr_ * corrected_direction(e, gradient(e));
    } else if (o_.rescale != 0) {  // That is how MXNet skips a step whose loss overflowed.
      const N eta = setting(o_.eta);
      e.weight = shrunk(e, eta * wd_) - eta * lr_ * direction(e, gradient(e), setting(o_.beta1));
    }
  }

  void adagrad(Element& e) const {
    const bool is_torch = o_.variant == Variant::torch;
    const N g = is_torch ? decayed_gradient(e) : gradient(e);
    const N sum = keep(e.state[0], e.state[0] + g * g);
    const N step = is_torch ? math_.divide(g, math_.root(sum) + epsilon_)
                            : math_.divide(g, math_.root(sum + epsilon_)) + decay(e);
    e.weight = e.weight - lr_ * step;
  }

  void adadelta(Element& e) const {
    const bool is_torch = o_.variant == Variant::torch;
    const N g = is_torch ? decayed_gradient(e) : gradient(e);
    const N square = average(e.state[0], setting(o_.rho), g * g);
    const N step =
        math_.divide(g * math_.root(e.state[1] + epsilon_), math_.root(square + epsilon_));
    average(e.state[1], setting(o_.rho), step * step);
    e.weight = is_torch ? e.weight - lr_ * step : shrunk(e, wd_) - step;
  }

  void rmsprop(Element& e) const {
    const bool is_scala = o_.variant == Variant::scala;
    const N g = is_scala ? gradient(e) : gradient_clipped_with_decay(e);
    const N square = average(e.state[0], setting(o_.rho), g * g);
    if (o_.centered) {
      const N mean = average(e.state[1], setting(o_.rho), g);
      N step = math_.divide(g, math_.root_of_difference(square - mean * mean + epsilon_));
      if (is_scala) step = step + decay(e);
      e.weight = e.weight + keep(e.state[2], mu_ * e.state[2] - lr_ * step);
    } else {
      e.weight = e.weight - lr_ * math_.divide(g, math_.root(square + epsilon_));
    }
    e.weight = limited(e.weight, o_.clip_weights);
  }

  void torch_rmsprop(Element& e) const {
    const N g = decayed_gradient(e);
    const N square = average(e.state[0], setting(o_.rho), g * g);
    N deviation = math_.root(square);
    if (o_.centered) {
      const N mean = average(e.state[1], setting(o_.rho), g);
      deviation = math_.root_of_difference(square - mean * mean);
    }
    N step = math_.divide(g, deviation + epsilon_);
    N& m = e.state[o_.centered ? 2 : 1];
    if (o_.momentum != 0) step = keep(m, mu_ * m + step);
    e.weight = e.weight - lr_ * step;
  }

  void ftrl(Element& e) const {
    const N g = gradient(e);
    const N root_before = math_.root(e.state[1]);
    const N root_after = math_.root(keep(e.state[1], e.state[1] + g * g));
    const N z =
        keep(e.state[0], e.state[0] + g - math_.divide((root_after - root_before) * e.weight, lr_));
    const N excess = math_.soft_threshold(z, setting(o_.lambda));
    const N stiffness = math_.divide(setting(o_.beta) + root_after, lr_) + wd_;
    e.weight = math_.is_zero(excess) ? excess : -math_.divide(excess, stiffness);
  }

  void signum(Element& e) const {
    if (o_.momentum == 0) {
      e.weight = shrunk(e, lr_ * wd_) - lr_ * math_.sign(e.gradient);
    } else {
      const N m = average(e.state[0], mu_, -decayed_gradient(e));
      e.weight = shrunk(e, lr_ * setting(o_.wd_lh)) + lr_ * math_.sign(m);
    }
  }

  void lamb(std::span<Element> elements) const {
    std::vector<N> weights;
    std::vector<N> steps;
    for (Element& e : elements) {
      const N g = gradient(e);
      const N step =
          o_.bias_correction ? corrected_direction(e, g) : direction(e, g, setting(o_.beta1));
      steps.push_back(math_.reread(step + decay(e)));
      weights.push_back(e.weight);
    }
    N weight_norm = math_.reread(math_.norm(weights));
    if (o_.lower_bound >= 0) weight_norm = math_.maximum(weight_norm, setting(o_.lower_bound));
    if (o_.upper_bound >= 0) weight_norm = -math_.maximum(-weight_norm, -setting(o_.upper_bound));
    const N trust = math_.ratio_or_one(weight_norm, math_.reread(math_.norm(steps)));
    for (size_t i = 0; i < elements.size(); ++i) {
      elements[i].weight = weights[i] - lr_ * trust * steps[i];
    }
  }

  void dcasgd(Element& e) const {
    const N g = gradient(e);
    N& previous = e.state[o_.momentum != 0 ? 1 : 0];
    N step = -lr_ * (g + decay(e) + setting(o_.lambda) * g * g * (e.weight - previous));
    if (o_.momentum != 0) step = keep(e.state[0], mu_ * e.state[0] + step);
    previous = e.weight;
    e.weight = e.weight + step;
  }

  void sgld(Element& e) const {
    e.weight = e.weight - setting(0.5) * lr_ * decayed_gradient(e) + math_.root(lr_) * e.noise;
  }

  // Updates Adam's two moments, and gives m / (√v + ε).
  N direction(Element& e, const N& g, const N& beta1) const {
    const N mean = average(e.state[0], beta1, g);
    return math_.divide(mean, math_.root(average(e.state[1], setting(o_.beta2), g * g)) + epsilon_);
  }

  // The same, with each moment freed of its bias toward zero.
  N corrected_direction(Element& e, const N& g) const {
    const N mean = math_.divide(average(e.state[0], setting(o_.beta1), g), correction1_);
    const N variance = math_.divide(average(e.state[1], setting(o_.beta2), g * g), correction2_);
    return math_.divide(mean, math_.root(variance) + epsilon_);
  }

  N gradient(const Element& e) const { return limited(setting(o_.rescale) * e.gradient, o_.clip); }
  N decay(const Element& e) const { return math_.scaled(wd_, e.weight); }
  N shrunk(const Element& e, const N& share) const { return math_.less_share(e.weight, share); }
  N decayed_gradient(const Element& e) const { return gradient(e) + decay(e); }

  N gradient_clipped_with_decay(const Element& e) const {
    return limited(setting(o_.rescale) * e.gradient + decay(e), o_.clip);
  }

  N limited(const N& x, double limit) const {
    if (limit < 0) return x;
    return -math_.maximum(-math_.maximum(x, -setting(limit)), -setting(limit));
  }

  // Stores a new state, and gives it as the rest of the rule may see it.
  N keep(N& state, const N& value) const {
    state = value;
    return math_.reread(value);
  }

  N average(N& state, const N& inertia, const N& sample) const {
    return keep(state, math_.blend(inertia, state, sample));
  }

  N setting(double value) const { return math_.setting(value); }

  const Math& math_;
  const Optimizer& o_;
  int64_t step_;
  N lr_;
  N wd_;
  N mu_;
  N epsilon_;
  N correction1_;
  N correction2_;
};

}  // namespace tensorvet
