#include "runner/interpreter.hpp"

#include <algorithm>
#include <array>

#include "case/expect.hpp"
#include "ops/core/registry.hpp"
#include "runner/cpu_device.hpp"
#include "runner/transfers.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

// Thrown when the device has run only a sample of a call, which leaves nothing for the next.
struct Sampled {};

// Where the operands of a call lie. Those of a sequence stay there until its end.
struct Site {
  explicit Site(Device& its_device) : device(its_device), transfers(its_device) {}

  Device& device;
  Transfers transfers;
  const Case* sequence = nullptr;

  Tensor upload(const Step& step, size_t position, const Tensor& tensor) {
    const Input* input =
        sequence == nullptr ? nullptr : sequence->find_input(step.inputs[position]);
    return input == nullptr || input->reuses.empty()
               ? transfers.upload(tensor, "to an input")
               : transfers.upload_over(sequence->find_input(input->reuses)->tensor, tensor);
  }
};

// Empty unless the step writes this output in place.
std::optional<Tensor> written_over_by(const std::string& output, const Step& step,
                                      std::span<const std::optional<Tensor>> inputs) {
  const auto target = step.in_place.find(output);
  if (target == step.in_place.end()) return std::nullopt;
  return inputs[std::ranges::find(step.inputs, target->second) - step.inputs.begin()].value_or(
      Tensor());
}

std::vector<Value> run_call(Site& site, const Operator& op, const Attributes& attributes,
                            const Step& step, std::span<const Value> values,
                            const std::vector<TensorType>& output_types) {
  std::vector<std::optional<Tensor>> inputs(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&values[i]))
      inputs[i] = site.upload(step, i, *tensor);
  }
  std::vector<Tensor> outputs;
  for (const std::string& name : step.outputs) {
    const std::optional<Tensor> target = written_over_by(name, step, inputs);
    const TensorType& type = output_types.at(outputs.size());
    outputs.push_back(target
                          ? *target
                          : site.transfers.upload(poisoned_output(type.dtype, type.shape.extents()),
                                                  "outside its output"));
  }
  site.device.run({op, attributes, inputs, outputs});
  if (site.device.notes().sample) throw Sampled{};
  return site.transfers.download(outputs);
}

std::vector<Value> run_operator(Site& site, const Step& step, std::span<const Value> values) {
  const Operator& op = operator_named(step.op);
  InputTypes types(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&values[i]))
      types[i] = known_type(op.operand_at(i), *tensor);
  }
  const std::vector<TensorType> inferred = infer(op, types, step.attributes);
  return run_call(site, op, with_defaults(op, types, step.attributes), step, values, inferred);
}

// Its operands are made on the device, and never come back whole.
[[noreturn]] void run_giant(Device& device, const Operator& op, const Case& the_case,
                            const Step& call, const std::vector<TensorType>& output_types) {
  const auto repeating = [&](DType dtype, const Dims& dims, ByteView pattern) {
    return Tensor(dtype, dims, row_major_strides(dims), 0,
                  device.allocate_repeating(size_in_bytes(dtype, dims), pattern));
  };
  std::vector<std::optional<Tensor>> inputs;
  for (const std::string& name : call.inputs) {
    const Input* input = the_case.find_input(name);
    if (input == nullptr) throw Unsupported("a giant case must be one call");
    const Tensor held = input->tensor.plain();
    inputs.emplace_back(input->is_a_pattern()
                            ? repeating(held.dtype(), input->dims(), held.storage()->bytes())
                            : held.over(device.to_device(*held.storage())));
  }
  std::vector<Tensor> outputs;
  for (const std::string& name : call.outputs) {
    const TensorType& type = output_types[outputs.size()];
    const std::optional<Tensor> target = written_over_by(name, call, inputs);
    outputs.push_back(target ? *target
                             : repeating(type.dtype, type.shape.extents(), {&kPoisonByte, 1}));
  }
  device.run({op, call.attributes, inputs, outputs});
  throw Sampled{};
}

// To a device, a fused kernel is one more operator, of which it needs only the signature.
std::vector<Value> run_fused(Site& site, const Case& the_case, const Step& call,
                             std::span<const Value> values) {
  const CaseTypes types(the_case, Knowledge::full);

  Operator op{.name = call.op};
  for (size_t i = 0; i < call.inputs.size(); ++i)
    op.operands.push_back({call.inputs[i], operand_in(call, i).role});
  for (const auto& [name, value] : call.attributes) op.attributes.push_back({name, type_of(value)});
  std::vector<TensorType> outputs;
  outputs.reserve(call.outputs.size());
  for (const std::string& name : call.outputs) outputs.push_back(types.of(name));
  if (the_case.is_giant) run_giant(site.device, op, the_case, call, outputs);
  return run_call(site, op, call.attributes, call, values, outputs);
}

// A refusal passes through every step that would have used its value.
template <class Run>
std::vector<Value> unless_refused(std::span<const Value> inputs, size_t outputs, Run run) {
  for (const Value& input : inputs) {
    if (std::holds_alternative<Refusal>(input)) return {outputs, input};
  }
  try {
    return run();
  } catch (const DeviceError&) {
    throw;
  } catch (const Unsupported&) {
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
      [&](const TermStep& node, std::span<const Value> inputs) -> std::vector<Value> {
        if (node.op == nullptr) return {rounded(*node.constant)};
        const Step step{.op = std::string(node.op->name),
                        .attributes = node.attributes,
                        .outputs = Strings(node.outputs)};
        Site site{device};
        return unless_refused(inputs, node.outputs,
                              [&] { return run_operator(site, step, inputs); });
      });
}

Failure failure_of(const Step& step, const DeviceError& error) {
  constexpr std::array kKinds{Kind::memory, Kind::race, Kind::error,
                              Kind::crash,  Kind::hang, Kind::convention};
  const std::string summary = formatted("{} {}", step.op, error.what());
  return {.kind = kKinds[static_cast<size_t>(error.cause)],
          .summary = summary,
          .signature = error.signature.empty() ? signature_of(summary) : error.signature,
          .cost_a_worker = error.is_sticky};
}

// The first of each is the step's that has just run.
void take_notes(const Step& step, const DeviceNotes& notes, Outcome& outcome) {
  if (notes.suspicion && !outcome.suspicion) outcome.suspicion = failure_of(step, *notes.suspicion);
  if (notes.convention && !outcome.convention)
    outcome.convention = failure_of(step, *notes.convention);
}

}  // namespace

Interpreter::Interpreter(std::unique_ptr<Device> device, StateRunner run_state)
    : device_(std::move(device)),
      run_state_(std::move(run_state)),
      capabilities_{.description = device_->description(),
                    .operators = device_->operators(),
                    .in_place = device_->runs_in_place(),
                    .validates = device_->is_a_runtime(),
                    .graphs = device_->is_a_runtime(),
                    .gradients = device_->gradients(),
                    .decomposes = device_->is_a_runtime(),
                    .watches_accesses = device_->watches_accesses(),
                    .definitions = device_->definitions()} {
  if (device_->is_a_runtime())
    capabilities_.steps = {{.name = std::string(StepSupport::kEveryStep), .takes_others = true}};
}

std::vector<Value> run_state_step(const Step& step, std::span<const Value> inputs) {
  return run_state_step_on(host_device(), step, inputs);
}

Outcome Interpreter::run(const Case& the_case) {
  device_->schedule(the_case.variant);
  Outcome outcome = run_steps(the_case);
  const DeviceNotes& notes = device_->notes();
  outcome.remark = notes.remark;
  outcome.inexact = notes.inexact;
  outcome.needs_new_worker = notes.is_spoilt || (outcome.fault && outcome.fault->cost_a_worker);
  outcome.coverage = device_->new_coverage();
  return outcome;
}

Outcome Interpreter::run_steps(const Case& the_case) {
  Outcome outcome;
  std::map<std::string_view, Value> values{{"", LeftOff{}}};
  for (const Input& input : the_case.inputs) values.emplace(input.name, input.tensor);
  const auto append = [&](const Strings& names, std::vector<Value> list) {
    for (const std::string& name : names) list.push_back(values.at(name));
    return list;
  };
  const auto define = [&](const Strings& names, std::vector<Value> results) {
    for (size_t i = 0; i < results.size(); ++i) values.emplace(names[i], std::move(results[i]));
  };
  std::optional<Site> site;
  for (const Step& step : the_case.steps) {
    const std::vector<Value> inputs = append(step.inputs, {});
    if (!the_case.is_a_sequence || !site) {
      site.emplace(*device_).sequence = the_case.is_a_sequence ? &the_case : nullptr;
    } else {
      device_->schedule(the_case.variant + (&step - the_case.steps.data()));
    }
    try {
      define(step.outputs, unless_refused(inputs, step.outputs.size(), [&] {
               if (step.body) return run_fused(*site, the_case, step, inputs);
               if (!is_state_step(step.op)) return run_operator(*site, step, inputs);
               return run_state_ ? run_state_(step, inputs)
                                 : run_state_step_on(*device_, step, inputs);
             }));
      if (device_->notes().sample) throw Sampled{};
      take_notes(step, device_->notes(), outcome);
      if (!step.runs_backward()) continue;
      const GradientProgram program =
          CaseTypes(the_case, Knowledge::full).backward_pass(step, Subgradient::one);
      define(step.gradients,
             run_backward(*device_, program, append(step.heads, append(step.inputs, {LeftOff{}}))));
      take_notes(step, device_->notes(), outcome);
    } catch (const Sampled&) {
      take_notes(step, device_->notes(), outcome);
      outcome.sample = device_->notes().sample.value_or(Sample());
      if (step.outputs != the_case.observe || is_state_step(step.op))
        outcome.sample->results.clear();
      return outcome;
    } catch (const DeviceError& error) {
      return {.fault = failure_of(step, error)};
    } catch (const Unsupported& error) {
      return {.unsupported = error.what()};
    }
  }

  for (const std::string& name : the_case.observe) {
    outcome.values.push_back(std::move(values.at(name)));
  }
  return outcome;
}

}  // namespace tensorvet
