#include <cmath>

#include "backends/testing/fault.hpp"
#include "state/optimizers/java_stream.hpp"
#include "state/optimizers/updater.hpp"

namespace tensorvet::faulty {
namespace {

Alteration after_resuming(void (*change)(Updater&)) {
  return in_step("optimizer_resume", "LoadCheckpoint", [change](const StepCall& call) {
    StepValues outputs = run_rightly(call);
    change(StepCall{call.step, outputs}.object<Updater>(0));
    return outputs;
  });
}

// `if (setting)`, where 0 is a value like any other.
Alteration taking_zero_for_unset(std::string_view prefix, double unset) {
  return in_step("optimizer_values", "CreateUpdater", [=](const StepCall& call) {
    Attributes changes;
    for (const auto& [name, value] : call.step.attributes) {
      const bool is_it = name.substr(0, name.find('.')) == prefix;
      if (is_it && value == Attribute(0.0)) changes.set(name, unset);
    }
    return run_with(call, changes);
  });
}

StepValues count_null_states_and_write_none(const StepCall& call) {
  const Updater& updater = call.object<Updater>(0);
  if (!updater.optimizer().slots.empty()) return run_rightly(call);
  return {write_to_memory([&](ByteSink& out) {
    JavaStreamWriter(out, sizeof(int32_t)).put_size(updater.states().size(), "the count");
  })};
}

template <auto kChange>
void change_step_counts(Updater& updater) {
  KeyStates states = updater.states();
  for (auto& [key, state] : states) state.steps = kChange(state.steps);
  updater.set_states(states);
}

// Adam's bias correction would give it away, so here only a schedule reads the counts.
void restart_the_schedule(Updater& updater) {
  const Optimizer& optimizer = updater.optimizer();
  if (optimizer.rule == Rule::sgd && optimizer.dampening == 0 && !optimizer.schedule.is_constant())
    change_step_counts<[](int64_t /*steps*/) { return 0; }>(updater);
}

void restart_the_noise(Updater& updater) {
  Updater restarted(updater.optimizer());
  restarted.set_states(updater.states());
  updater = std::move(restarted);
}

void narrow_master_weights(Updater& updater) {
  for (const auto& [key, state] : updater.states()) {
    if (state.tensors.size() == updater.optimizer().slots.size()) continue;
    const Tensor& master = state.tensors.back();
    const Tensor narrow = Tensor::from_reals(DType::float16, master.dims(), master.reals());
    master.assign(Tensor::from_reals(DType::float32, master.dims(), narrow.reals()));
  }
}

StepValues share_the_state(const StepCall& call) {
  StepValues copy = run_rightly(call);
  const Updater& updater = StepCall{call.step, copy}.object<Updater>(0);
  // An Updater has no way to share, which is why the fault has to break in.
  const_cast<KeyStates&>(updater.states()) = call.object<Updater>(0).states();
  return copy;
}

}  // namespace

std::vector<Fault> optimizer_faults() {
  constexpr auto kForgotten = [](int64_t /*steps*/) { return 0; };
  constexpr auto kThroughFloat = [](int64_t steps) {
    return std::llround(static_cast<float>(steps));
  };
  return {
      {"null_states_not_written",
       in_step("optimizer_resume", "SaveStates", count_null_states_and_write_none),
       "",
       {.steps = 5}},
      {"step_counts_lost",
       after_resuming(change_step_counts<kForgotten>),
       "tensorflow/tensorflow#44670",
       {.steps = 6}},
      {"step_count_through_float",
       after_resuming(change_step_counts<kThroughFloat>),
       "",
       {.steps = 6}},
      {"schedule_restarts", after_resuming(restart_the_schedule), "", {.steps = 6}},
      {"noise_restarts", after_resuming(restart_the_noise), "", {.steps = 6}},
      {"master_weights_narrowed",
       after_resuming(narrow_master_weights),
       "pytorch/pytorch#43706",
       {.steps = 6}},
      {"copy_shares_state",
       in_step("optimizer_resume", "CopyUpdater", share_the_state),
       "pytorch/pytorch#196083",
       {.steps = 5}},
      {"zero_clip_ignored", taking_zero_for_unset("clip", -1)},
      {"frozen_parameter_trained", taking_zero_for_unset("lr_mult", 1)},
  };
}

}  // namespace tensorvet::faulty
