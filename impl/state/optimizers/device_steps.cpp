#include <array>

#include "ops/core/registry.hpp"
#include "runner/transfers.hpp"
#include "state/optimizers/steps.hpp"
#include "state/optimizers/updater.hpp"

namespace tensorvet {
namespace {

// A tensor or an updater, whose elements are on the device and nowhere else.
struct Resident {
  std::optional<Tensor> tensor;
  std::optional<Updater> updater;  // With no keys.
  KeyStates states;
};

// As frameworks do it: the whole storage is sent, and the device packs the view.
Tensor moved_to(Device& device, const Tensor& host) {
  const std::array<std::optional<Tensor>, 1> sent{host.over(device.to_device(*host.storage()))};
  const Tensor blank = poisoned_output(host.dtype(), host.dims());
  const std::array packed{blank.over(device.to_device(*blank.storage()))};
  device.run({operator_named("Identity"), {}, sent, packed});
  return packed.front();
}

template <class Move>
KeyStates moved_states(KeyStates states, Move move) {
  for (auto& [key, state] : states) {
    for (Tensor& tensor : state.tensors) tensor = move(tensor);
  }
  return states;
}

std::vector<Value> to_device_step(const StepCall& call) {
  call.require_inputs(1);
  call.attributes({});
  const auto move = [&](const Tensor& tensor) { return moved_to(*call.device, tensor); };
  if (const auto* tensor = std::get_if<Tensor>(&call.inputs.front()))
    return {handle_of(Resident{move(*tensor)})};
  const auto& updater = call.object<Updater>(0);
  return {handle_of(Resident{std::nullopt, Updater(updater.optimizer(), updater.random()),
                             moved_states(updater.states(), move)})};
}

std::vector<Value> to_host_step(const StepCall& call) {
  call.require_inputs(1);
  call.attributes({});
  const auto move = [&](const Tensor& tensor) { return call.device->to_host(tensor).copy(); };
  const auto& [tensor, keyless, states] = call.object<Resident>(0);
  if (tensor) return {move(*tensor)};
  TV_ASSERT(keyless.has_value());
  Updater updater = *keyless;
  updater.set_states(moved_states(states, move));
  return {handle_of(std::move(updater))};
}

constexpr std::array<StateStep, 2> kDeviceSteps{
    {{"ToDevice", to_device_step, true},
     {.name = "ToHost", .run = to_host_step, .uses_the_device = true, .resumes = true}}};

}  // namespace

std::span<const StateStep> device_steps() { return kDeviceSteps; }

}  // namespace tensorvet
