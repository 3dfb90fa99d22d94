#include "backends/plugin/hooks.hpp"

#include <algorithm>

#include "backends/plugin/arguments.hpp"
#include "backends/plugin/guards.hpp"
#include "runner/cpu_device.hpp"

namespace tensorvet {
namespace {

using PluginObject = std::shared_ptr<void>;

const PluginObject* object_in(const Value& value) {
  const auto* handle = std::get_if<Handle>(&value);
  return handle == nullptr ? nullptr : std::any_cast<PluginObject>(&handle->object);
}

struct HookCall : tensorvet_step {
  Value taken(const tensorvet_value& value) const {
    if (value.tensor != nullptr) return from_dl_tensor(value.tensor);
    if (value.bytes != nullptr) {
      const auto* bytes = static_cast<const uint8_t*>(value.bytes);
      return Bytes(bytes, bytes + value.size);
    }
    if (value.object == nullptr) return LeftOff{};
    for (const Value& input : given) {
      const PluginObject* object = object_in(input);
      if (object != nullptr && object->get() == value.object) return input;
    }
    return Handle{PluginObject(value.object, [release = value.release](void* object) {
      if (release != nullptr) release(object);
    })};
  }

  std::span<const Value> given;
  std::vector<Value> results;
  std::string error;  // No exception may pass through the plugin's frames.
};

}  // namespace

std::vector<Value> run_hook(const Registration& plugin, const Step& step,
                            std::span<const Value> inputs) {
  const std::vector<StepSupport>& steps = plugin.capabilities.steps;
  const tensorvet_hook& hook =
      plugin.hooks[std::ranges::find(steps, step.op, &StepSupport::name) - steps.begin()];
  Guards guards;
  PluginArguments arguments;
  std::vector<tensorvet_value> values(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&inputs[i])) {
      const Tensor plain = tensor->copy();
      const std::shared_ptr<Storage> room = guards.allocate(host_device(), plain.storage()->size());
      host_device().upload(plain.storage()->bytes(), *room);
      values[i].tensor = arguments.tensor(plain.over(room));
    }
    if (const auto* bytes = std::get_if<Bytes>(&inputs[i]))
      values[i] = {.bytes = bytes->empty() ? "" : static_cast<const void*>(bytes->data()),
                   .size = bytes->size()};
    if (const PluginObject* object = object_in(inputs[i])) values[i].object = object->get();
  }
  HookCall call{{step.op.c_str(), values.size(), values.data(), step.outputs.size(),
                 arguments.attributes(attributes_for_hook(step)), hook.context},
                inputs};
  call.give = [](tensorvet_step* given_step, const tensorvet_value* value) {
    auto& self = *static_cast<HookCall*>(given_step);
    try {
      self.results.push_back(self.taken(*value));
    } catch (const Error& refusal) {
      self.error = refusal.what();
    }
  };
  const tensorvet_status status = hook.run(&call);
  guards.require_untouched(host_device());
  require_ok(status, call.message);
  if (!call.error.empty()) throw Error(call.error);
  call.results.resize(step.outputs.size());
  return std::move(call.results);
}

}  // namespace tensorvet
