#include "state/optimizers/steps.hpp"

#include <array>
#include <utility>

#include "runner/transfers.hpp"
#include "state/optimizers/checkpoint.hpp"
#include "state/optimizers/scala_states.hpp"
#include "state/optimizers/update_device.hpp"

namespace tensorvet {
namespace {

Key as_key(int64_t key) {
  if (!std::in_range<Key>(key)) fail("the key {} does not fit in 32 bits", key);
  return static_cast<Key>(key);
}

Tensor copy_with_its_layout(const Tensor& tensor) {
  if (tensor.is_plain() || tensor.overlaps_itself()) return tensor.copy();
  return tensor.over(tensor.whole_storage().copy().storage());
}

Key key_of(const StepCall& call) {
  return as_key(call.attributes({{"key", int64_t{0}}}).integer("key"));
}

Attributes attributes_of_update(const StepCall& call) {
  return call.attributes({{"key", int64_t{0}}, {"on_host", int64_t{0}}});
}

void update_on(Device& device, const Update& update) {
  Transfers transfers(device);
  Update moved = update;
  for (Tensor& target : moved.targets)
    target = transfers.upload(target, "outside a weight or its state");
  moved.gradient = transfers.upload(update.gradient, "to the gradient");
  run_update_on(device, moved);
  const std::vector<Value> results = transfers.download(moved.targets);
  for (size_t i = 0; i < results.size(); ++i)
    update.targets[i].assign(std::get<Tensor>(results[i]));
}

Dims weight_keys(const StepCall& call) {
  return call.attributes({{"keys", Dims{}}}).get<Dims>("keys");
}

Attributes all_settings(const Attributes& given) {
  try {
    return Optimizer(given).settings;
  } catch (const Error&) {
    return given;  // The step itself will refuse them.
  }
}

std::vector<Value> create_updater(const StepCall& call) {
  call.require_inputs(0);
  return {handle_of(Updater(Optimizer(call.step.attributes)))};
}

std::vector<Value> copy_updater(const StepCall& call) {
  call.require_inputs(1);
  return {handle_of(call.object<Updater>(0))};
}

std::vector<Value> set_state(const StepCall& call) {
  call.object<Updater>(0).set_states(arguments_of_set_state(call));
  return {call.inputs.front()};
}

void add_state_of(const Updater& updater, Key key, std::vector<Value>& values) {
  const auto found = updater.states().find(key);
  if (found == updater.states().end()) fail("the updater has no key {}", key);
  for (const Tensor& each : found->second.tensors) values.emplace_back(each.copy());
}

std::vector<Value> get_state(const StepCall& call) {
  call.require_inputs(1);
  std::vector<Value> outputs;
  add_state_of(call.object<Updater>(0), key_of(call), outputs);
  return outputs;
}

std::vector<Value> update_weight(const StepCall& call) {
  auto& updater = call.object<Updater>(0);
  const auto [key, weight, gradient] = arguments_of_update(call);
  const bool on_host = attributes_of_update(call).flag("on_host");
  const Update update = updater.begin_update(key, weight, gradient);
  on_host ? update.run() : update_on(*call.device, update);
  std::vector<Value> outputs{weight};
  if (call.step.outputs.size() > 1) add_state_of(updater, key, outputs);
  return outputs;
}

std::vector<Value> save_checkpoint(const StepCall& call) {
  const Dims keys = weight_keys(call);
  call.require_inputs(1 + keys.size());
  Weights weights;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!weights.emplace(as_key(keys[i]), call.input<Tensor>(1 + i)).second) {
      fail("the key {} is given twice", keys[i]);
    }
  }
  return {write_to_memory(
      [&](ByteSink& out) { write_checkpoint(out, call.object<Updater>(0), weights); })};
}

std::vector<Value> load_checkpoint(const StepCall& call) {
  MemoryReader reader(call.only_input<Bytes>());
  Checkpoint checkpoint = read_checkpoint(reader);
  std::vector<Value> outputs{handle_of(std::move(checkpoint.updater))};
  for (const int64_t key : weight_keys(call)) {
    const auto found = checkpoint.weights.find(as_key(key));
    if (found == checkpoint.weights.end()) fail("the checkpoint has no weight of key {}", key);
    outputs.emplace_back(found->second);
  }
  return outputs;
}

std::vector<Value> save_states(const StepCall& call) {
  call.require_inputs(1);
  return {
      write_to_memory([&](ByteSink& out) { write_scala_states(out, call.object<Updater>(0)); })};
}

std::vector<Value> load_states(const StepCall& call) {
  call.require_inputs(2);
  MemoryReader reader(call.input<Bytes>(1));
  load_scala_states(reader, call.object<Updater>(0));
  return {call.inputs.front()};
}

constexpr std::array<StateStep, 9> kUpdaterSteps{
    {{.name = "CreateUpdater", .run = create_updater, .attributes_for_hook = all_settings},
     {.name = "CopyUpdater", .run = copy_updater, .resumes = true},

     // Either gives a key its state, and a fault in saving it does not care which.
     {.name = "SetState", .run = set_state, .counts_as = "Update"},
     {"GetState", get_state},
     {"Update", update_weight, true},
     {"SaveCheckpoint", save_checkpoint},
     {.name = "LoadCheckpoint", .run = load_checkpoint, .resumes = true},
     {"SaveStates", save_states},
     {.name = "LoadStates", .run = load_states, .resumes = true}}};

}  // namespace

UpdateArguments arguments_of_update(const StepCall& call) {
  call.require_inputs(3);
  const auto* dense = std::get_if<Tensor>(&call.inputs[2]);
  return {as_key(attributes_of_update(call).integer("key")),
          copy_with_its_layout(call.input<Tensor>(1)),
          dense != nullptr ? Gradient(*dense) : Gradient(call.input<SparseTensor>(2))};
}

KeyStates arguments_of_set_state(const StepCall& call) {
  const Attributes attributes = call.attributes({{"key", int64_t{0}}, {"steps", int64_t{0}}});
  return {{as_key(attributes.integer("key")), {attributes.integer("steps"), call.tensors(1)}}};
}

std::span<const StateStep> updater_steps() { return kUpdaterSteps; }

}  // namespace tensorvet
