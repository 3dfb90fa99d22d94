#include "state/optimizers/updater.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tensorvet {
namespace {

// Box and Muller's. Rounding to float32 hides the last bits, where math libraries differ.
double standard_normal(Random& random) {
  const auto uniform = [&] { return static_cast<double>((random.next() >> 11) + 1) * 0x1p-53; };
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return static_cast<float>(radius * std::cos(2 * std::numbers::pi * uniform()));
}

void check_gradient(const Optimizer& optimizer, const Tensor& weight, const Gradient& gradient,
                    double wd) {
  if (!is_float(weight.dtype())) fail("the weight is {}, not a float", name_of(weight.dtype()));
  if (!weight.is_plain() && weight.overlaps_itself()) fail("the weight overlaps itself");
  std::visit(
      [&](const auto& g) {
        if (g.dtype() == weight.dtype() && g.dims() == weight.dims()) return;
        fail("the gradient is {}, for a weight of {}", type_text(g), type_text(weight));
      },
      gradient);
  const auto* sparse = std::get_if<SparseTensor>(&gradient);
  if (sparse == nullptr) return;
  if (sparse->type() != StorageType::row_sparse) fail("a gradient is dense or row_sparse, not csr");
  if (optimizer.rule == Rule::adagrad && optimizer.lazy && wd != 0) {
    fail("lazy adagrad takes a row_sparse gradient only without weight decay");
  }
}

Tensor converted_to(DType dtype, const Tensor& tensor) {
  return dtype == tensor.dtype() ? tensor.copy()
                                 : Tensor::from_reals(dtype, tensor.dims(), tensor.reals());
}

}  // namespace

Updater::Updater(const Updater& other) : Updater(other.optimizer_, other.random_) {
  set_states(other.states_);
}

DType Updater::state_dtype(const Tensor& weight) const {
  return optimizer_.master_weights && size_of(weight.dtype()) == 2 ? DType::float32
                                                                   : weight.dtype();
}

std::vector<Tensor> Updater::fresh_state(const Tensor& weight) const {
  const DType dtype = state_dtype(weight);
  std::vector<Tensor> tensors;
  tensors.reserve(optimizer_.slots.size());
  for (const std::string_view slot : optimizer_.slots) {
    tensors.push_back(slot == "previous_weight" ? converted_to(dtype, weight)
                                                : Tensor(dtype, weight.dims()));
  }
  if (dtype != weight.dtype()) tensors.push_back(converted_to(dtype, weight));
  return tensors;
}

Update Updater::begin_update(Key key, const Tensor& weight, const Gradient& gradient) {
  return at_place(formatted("key {}", key), [&] {
    const double wd = optimizer_.wd * optimizer_.wd_multiplier(key);
    check_gradient(optimizer_, weight, gradient, wd);
    const auto known = states_.find(key);
    KeyState state = known == states_.end() ? KeyState{0, fresh_state(weight)} : known->second;
    const DType dtype = state_dtype(weight);
    if (state.tensors.size() != optimizer_.slots.size() + (dtype != weight.dtype() ? 1 : 0) ||
        (!state.tensors.empty() &&
         (state.tensors[0].dtype() != dtype || state.tensors[0].dims() != weight.dims()))) {
      fail("its state of [{}] is not that of a weight of {}",
           joined(state.tensors, ", ", [](const Tensor& each) { return type_text(each); }),
           type_text(weight));
    }
    if (state.steps == kMaxSteps) fail("it has had {} steps, the limit", with_commas(kMaxSteps));
    ++state.steps;
    const int64_t most_steps = std::max(most_steps_, state.steps);
    const double lr = optimizer_.schedule.rate_at(most_steps, optimizer_.lr);

    const auto* sparse = std::get_if<SparseTensor>(&gradient);
    const bool is_lazy = sparse != nullptr && optimizer_.lazy;
    Update update{optimizer_,
                  {lr * optimizer_.lr_multiplier(key), wd, state.steps},
                  {weight},
                  is_lazy ? std::optional(sparse->indices()) : std::nullopt,
                  sparse == nullptr ? std::get<Tensor>(gradient)
                  : is_lazy         ? sparse->values()
                                    : sparse->to_dense()};
    update.targets.insert(update.targets.end(), state.tensors.begin(), state.tensors.end());
    if (optimizer_.rule == Rule::sgld) update.noise.resize(update.gradient.size());

    states_[key] = std::move(state);
    most_steps_ = most_steps;
    for (double& each : update.noise) each = standard_normal(random_);
    return update;
  });
}

void Updater::check_state(const KeyState& state) const {
  if (state.steps < 0 || state.steps > kMaxSteps) fail("the count of steps is {}", state.steps);
  const size_t slots = optimizer_.slots.size();
  const bool has_master = optimizer_.master_weights && state.tensors.size() == slots + 1;
  if (state.tensors.size() != slots && !has_master) {
    fail("the state has {}, but {} with these settings keeps {}",
         counted(state.tensors.size(), "tensor"), name_of(optimizer_.rule),
         slots == 0 ? "none" : joined(optimizer_.slots, " and "));
  }
  for (size_t i = 0; i < state.tensors.size(); ++i) {
    const Tensor& tensor = state.tensors[i];
    const Tensor& first = state.tensors.front();
    if (!is_float(tensor.dtype()) || (has_master && tensor.dtype() != DType::float32) ||
        tensor.dtype() != first.dtype() || tensor.dims() != first.dims()) {
      fail("{} is {}; a state has one shape and one float type, float32 beside master weights",
           optimizer_.slot_name(i), type_text(tensor));
    }
  }
}

void Updater::set_states(KeyStates states) {
  for (auto& entry : states) {
    at_place(formatted("key {}", entry.first), [&] { check_state(entry.second); });
    for (Tensor& tensor : entry.second.tensors) {
      if (tensor.storage().use_count() > 1 || !tensor.is_plain()) tensor = tensor.copy();
    }
  }
  bool lost_the_most = false;
  while (!states.empty()) {
    auto node = states.extract(states.begin());
    const int64_t steps = node.mapped().steps;
    if (const auto old = states_.extract(node.key())) {
      lost_the_most = lost_the_most || (old.mapped().steps == most_steps_ && steps < most_steps_);
    }
    most_steps_ = std::max(most_steps_, steps);
    states_.insert(std::move(node));
  }
  if (!lost_the_most) return;
  most_steps_ = 0;
  for (const auto& [key, state] : states_) most_steps_ = std::max(most_steps_, state.steps);
}

}  // namespace tensorvet
