#include "harness/interpreter.hpp"

#include <algorithm>

#include "ops/registry.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

// A multiple of every alignment that a kernel may assume.
constexpr int64_t kGuardBytes = 256;

class MemoryError : public Error {
 public:
  using Error::Error;
};

Tensor poisoned_output(const TensorType& type) {
  const Dims& dims = type.shape.extents();
  auto storage = std::make_shared<Storage>(size_in_bytes(type.dtype, dims) + 2 * kGuardBytes);
  std::ranges::fill(storage->bytes(), kPoisonByte);
  return {type.dtype, dims, row_major_strides(dims), kGuardBytes / size_of(type.dtype), storage};
}

// The storages of one operator call, on the host as they were and on the device as they are now.
class Transfers {
 public:
  explicit Transfers(Device& device) : device_(device) {}

  // Aliases stay aliases.
  Tensor upload(const Tensor& host, std::string_view place) {
    auto found = std::ranges::find(copies_, host.storage(), &Copy::before);
    if (found == copies_.end()) {
      found = copies_.insert(found, {host.storage(), device_.to_device(*host.storage()), place});
    }
    return host.over(found->on_device);
  }

  // Throws if any byte has changed that is not an element of an output.
  std::vector<Value> download(std::span<const Tensor> outputs) {
    std::vector<Value> results(outputs.size());
    for (const Copy& copy : copies_) {
      auto after = std::make_shared<Storage>(copy.before->size());
      device_.download(*copy.on_device, after->bytes());
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (outputs[i].storage() != copy.on_device) continue;
        const Tensor view = outputs[i].over(after);
        results[i] = Tensor::from_bits(view.dtype(), view.dims(), view.bits());
        view.assign(view.over(copy.before).bits());
      }
      if (!std::ranges::equal(after->bytes(), copy.before->bytes())) {
        throw MemoryError(formatted("wrote {}", copy.place));
      }
    }
    return results;
  }

 private:
  struct Copy {
    std::shared_ptr<Storage> before;
    std::shared_ptr<Storage> on_device;
    std::string_view place;
  };

  Device& device_;
  std::vector<Copy> copies_;
};

std::vector<Value> run_operator(Device& device, const Step& step, std::span<const Value> values) {
  const Operator& op = operator_named(step.op);
  Transfers transfers(device);
  InputTypes types(values.size());
  std::vector<std::optional<Tensor>> inputs(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&values[i]);
    if (tensor == nullptr) continue;
    types[i] = known_type(op.operand_at(i).role, *tensor);
    inputs[i] = transfers.upload(*tensor, "to an input");
  }
  std::vector<Tensor> outputs;
  for (const TensorType& type : infer(op, types, step.attributes)) {
    const auto target = step.in_place.find(step.outputs[outputs.size()]);
    const Tensor host =
        target == step.in_place.end()
            ? poisoned_output(type)
            : std::get<Tensor>(
                  values[std::ranges::find(step.inputs, target->second) - step.inputs.begin()]);
    outputs.push_back(transfers.upload(host, "outside its output"));
  }
  device.run({op, with_defaults(op, types, step.attributes), inputs, outputs});
  return transfers.download(outputs);
}

// A refusal passes through every step that would have used its value.
std::vector<Value> run_step(Device& device, const Interpreter::StateRunner& run_state,
                            const Step& step, std::span<const Value> inputs) {
  for (const Value& input : inputs) {
    if (std::holds_alternative<Refusal>(input)) return {step.outputs.size(), input};
  }
  try {
    return is_state_step(step.op) ? run_state(step, inputs) : run_operator(device, step, inputs);
  } catch (const MemoryError&) {
    throw;
  } catch (const RaceError&) {
    throw;
  } catch (const Error& error) {
    return {step.outputs.size(), Refusal{error.what()}};
  }
}

}  // namespace

Interpreter::Interpreter(std::unique_ptr<Device> device, StateRunner run_state)
    : device_(std::move(device)),
      run_state_(std::move(run_state)),
      capabilities_{device_->description(), device_->operators(), true, true} {}

Outcome Interpreter::run(const Case& the_case) {
  device_->schedule(the_case.variant);
  std::map<std::string_view, Value> values{{"", LeftOff{}}};
  for (const Input& input : the_case.inputs) values.emplace(input.name, input.tensor);
  for (const Step& step : the_case.steps) {
    std::vector<Value> inputs;
    for (const std::string& name : step.inputs) inputs.push_back(values.at(name));
    const auto faulted = [&](Kind kind, const Error& error) {
      const std::string summary = formatted("{} {}", step.op, error.what());
      return Outcome{.fault = Failure{kind, summary, signature_of(summary)}};
    };
    try {
      std::vector<Value> outputs = run_step(*device_, run_state_, step, inputs);
      for (size_t i = 0; i < outputs.size(); ++i) {
        values.emplace(step.outputs[i], std::move(outputs[i]));
      }
    } catch (const MemoryError& error) {
      return faulted(Kind::memory, error);
    } catch (const RaceError& error) {
      return faulted(Kind::race, error);
    }
  }
  Outcome outcome;
  for (const std::string& name : the_case.observe) {
    outcome.values.push_back(std::move(values.at(name)));
  }
  return outcome;
}

}  // namespace tensorvet
