#include "harness/interpreter.hpp"

#include <algorithm>

#include "harness/expect.hpp"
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
    types[i] = known_type(op.operand_at(i), *tensor);
    inputs[i] = transfers.upload(*tensor, "to an input");
  }
  const std::vector<TensorType> inferred = infer(op, types, step.attributes);
  std::vector<Tensor> outputs;
  for (const std::string& name : step.outputs) {
    const auto target = step.in_place.find(name);
    const Tensor host =
        target == step.in_place.end()
            ? poisoned_output(inferred.at(outputs.size()))
            : std::get<Tensor>(
                  values[std::ranges::find(step.inputs, target->second) - step.inputs.begin()]);
    outputs.push_back(transfers.upload(host, "outside its output"));
  }
  device.run({op, with_defaults(op, types, step.attributes), inputs, outputs});
  return transfers.download(outputs);
}

// A refusal passes through every step that would have used its value.
template <class Run>
std::vector<Value> unless_refused(std::span<const Value> inputs, size_t outputs, Run run) {
  for (const Value& input : inputs) {
    if (std::holds_alternative<Refusal>(input)) return {outputs, input};
  }
  try {
    return run();
  } catch (const MemoryError&) {
    throw;
  } catch (const RaceError&) {
    throw;
  } catch (const Error& error) {
    return {outputs, Refusal{error.what()}};
  }
}

// `known` holds the values that the program starts from.
std::vector<Value> run_backward(Device& device, const GradientProgram& program,
                                std::vector<Value> known) {
  return program.execute(
      std::move(known),
      [&](const GradientProgram::Node& node, std::span<const Value> inputs) -> std::vector<Value> {
        if (node.op == nullptr) return {rounded(*node.constant)};
        const Step step{.op = std::string(node.op->name),
                        .attributes = node.attributes,
                        .outputs = Strings(node.outputs)};
        return unless_refused(inputs, node.outputs,
                              [&] { return run_operator(device, step, inputs); });
      });
}

// A gradient may be stated in any operators.
std::vector<OperatorSupport> gradients_of(const Device& device) {
  std::vector<OperatorSupport> offered = device.operators();
  std::erase_if(offered, [](const OperatorSupport& support) {
    return support.op != OperatorSupport::kEveryOperator;
  });
  return offered;
}

}  // namespace

Interpreter::Interpreter(std::unique_ptr<Device> device, StateRunner run_state)
    : device_(std::move(device)),
      run_state_(std::move(run_state)),
      capabilities_{.description = device_->description(),
                    .operators = device_->operators(),
                    .in_place = true,
                    .own_code = true,
                    .graphs = true,
                    .gradients = gradients_of(*device_)} {}

Outcome Interpreter::run(const Case& the_case) {
  device_->schedule(the_case.variant);
  std::map<std::string_view, Value> values{{"", LeftOff{}}};
  for (const Input& input : the_case.inputs) values.emplace(input.name, input.tensor);
  const auto append = [&](const Strings& names, std::vector<Value> list) {
    for (const std::string& name : names) list.push_back(values.at(name));
    return list;
  };
  const auto define = [&](const Strings& names, std::vector<Value> results) {
    for (size_t i = 0; i < results.size(); ++i) values.emplace(names[i], std::move(results[i]));
  };
  for (const Step& step : the_case.steps) {
    const std::vector<Value> inputs = append(step.inputs, {});
    const auto faulted = [&](Kind kind, const Error& error) {
      const std::string summary = formatted("{} {}", step.op, error.what());
      return Outcome{.fault = Failure{kind, summary, signature_of(summary)}};
    };
    try {
      define(step.outputs, unless_refused(inputs, step.outputs.size(), [&] {
               return is_state_step(step.op) ? run_state_(step, inputs)
                                             : run_operator(*device_, step, inputs);
             }));
      if (!step.runs_backward()) continue;
      const GradientProgram program =
          CaseTypes(the_case, Knowledge::full).backward_pass(step, Subgradient::one);
      define(step.gradients,
             run_backward(*device_, program, append(step.heads, append(step.inputs, {LeftOff{}}))));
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
