#include "backends/testing/fault.hpp"
#include "state/objects/objects.hpp"

namespace tensorvet::faulty {
namespace {

template <class Object>
Alteration after(std::string_view step, void (*change)(Object&)) {
  const char* property = std::is_same_v<Object, Trainer> ? "trainer_resume" : "loader_resume";
  return in_step(property, step, [change](const StepCall& call) {
    StepValues outputs = run_rightly(call);
    if (auto* object = std::get_if<Object>(&call.object<Resumable>(0))) change(*object);
    return outputs;
  });
}

template <void (*kChange)(KeyState&, const KeyStates&)>
void change_states(Trainer& trainer) {
  KeyStates states = trainer.updater.states();
  for (auto& [key, state] : states) kChange(state, trainer.updater.states());
  trainer.updater.set_states(states);
}

void count_from_the_first_parameter(KeyState& state, const KeyStates& all) {
  state.steps = all.begin()->second.steps;
}

void count_in_a_byte(KeyState& state, const KeyStates& /*all*/) { state.steps %= 128; }

void count_one_more(KeyState& state, const KeyStates& /*all*/) { ++state.steps; }

void save_in_bfloat16(KeyState& state, const KeyStates& /*all*/) {
  for (Tensor& each : state.tensors) {
    const Tensor narrow = Tensor::from_reals(DType::bfloat16, each.dims(), each.reals());
    each = Tensor::from_reals(each.dtype(), each.dims(), narrow.reals());
  }
}

void forget_the_epoch(Loader& loader) { loader.position.epoch = 0; }

void wrap_after_the_last_batch(Loader& loader) {
  loader.position.record %= std::max<int64_t>(loader.records, 1);
}

void drop_a_short_last_batch(Loader& loader) {
  if (loader.records - loader.position.record < loader.batch_size)
    loader.position.record = loader.records;
}

void lose_a_prefetched_batch(Loader& loader) {
  if (loader.position.record > 0 && loader.position.record < loader.records) loader.next_batch();
}

}  // namespace

std::vector<Fault> object_faults() {
  constexpr Fault::Needs kOfTraining{.steps = 4};
  constexpr Fault::Needs kOfLoading{.steps = 4};
  return {
      {"one_count_for_all", after<Trainer>("Resume", change_states<count_from_the_first_parameter>),
       "", kOfTraining},
      {"count_in_a_byte", after<Trainer>("Resume", change_states<count_in_a_byte>), "",
       kOfTraining},
      {"state_saved_narrow", after<Trainer>("Resume", change_states<save_in_bfloat16>), "",
       kOfTraining},
      {"checkpoint_counts_a_step", after<Trainer>("TakeCheckpoint", change_states<count_one_more>),
       "", kOfTraining},
      {"epoch_not_saved", after<Loader>("Resume", forget_the_epoch), "", kOfLoading},
      {"epoch_repeated", after<Loader>("Resume", wrap_after_the_last_batch), "", kOfLoading},
      {"short_batch_lost_on_resume", after<Loader>("Resume", drop_a_short_last_batch), "",
       kOfLoading},
      {"checkpoint_drops_a_batch", after<Loader>("TakeCheckpoint", lose_a_prefetched_batch), "",
       kOfLoading},
  };
}

}  // namespace tensorvet::faulty
