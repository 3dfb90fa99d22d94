#include "runner/capabilities.hpp"

#include <algorithm>
#include <cmath>

#include "case/bodies.hpp"
#include "case/expect.hpp"
#include "ops/control/unroll.hpp"
#include "ops/core/registry.hpp"
#include "runner/cpu_device.hpp"
#include "runner/interpreter.hpp"

namespace tensorvet {
namespace {

// A hook that does not name one of these gets the cases in which it has this value.
bool is_neutral(std::string_view attribute, const Attribute& value) {
  static const Attributes kNeutral{{"context", "device"},
                                   {"format", "native"},
                                   {"key", int64_t{0}},
                                   {"mode", "numpy"},
                                   {"version", int64_t{0}}};
  return kNeutral.has(attribute) && *kNeutral.find(attribute) == value;
}

// Whether each result that the binding writes over an argument has room there.
std::optional<std::string> why_no_room(const Limits& limits, const Case& the_case, const Step& step,
                                       const CaseTypes& types) {
  Strings arguments = step.heads;
  std::erase(arguments, "");
  arguments.insert(arguments.end(), step.inputs.begin(), step.inputs.end());
  const Strings& results = step.runs_backward() ? step.inputs : step.outputs;
  for (const auto& [result, argument] : limits.overwrites) {
    if (result >= std::ssize(results) || results[result].empty() ||
        argument >= std::ssize(arguments))
      return "this count of operands, in place";
    const Input* target = the_case.find_input(arguments[argument]);
    const TensorType& type = types.of(results[result]);
    if (target == nullptr || target->tensor.dtype() != type.dtype ||
        Shape(target->tensor.dims()) != type.shape)
      return "an input of another type than the result that is written over it";
    const auto shares = [&](const Input& other) {
      return other.tensor.storage() == target->tensor.storage();
    };
    if (target->tensor.overlaps_itself() || std::ranges::count_if(the_case.inputs, shares) > 1)
      return "an input that overlaps itself or another, in place";
  }
  return std::nullopt;
}

std::optional<std::string> why_outside(const Limits& limits, const Case& the_case, const Step& step,
                                       const CaseTypes& types) {
  if (step.body) {
    for (const Input& input : the_case.inputs) {
      if (auto why = limits.why_not_layout(input.tensor)) return why;
    }
    return why_no_room(limits, the_case, step, types);
  }
  const Operator& op = operator_named(step.op);
  const InputTypes inputs = types.inputs_of(step);
  const Shape* first = nullptr;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const Input* input = the_case.find_input(step.inputs[i])) {
      if (auto why = limits.why_not_layout(input->tensor)) return why;
    }
    const std::optional<TensorType>& type = inputs[i];
    const Operand& operand = op.operand_at(i);
    if (!type || !type->shape.is_known() || operand.role == Operand::Role::steering) continue;
    if (!limits.empty && type->shape.element_count() == 0) return "an empty input";
    if (first == nullptr) {
      first = &type->shape;
      if (auto why = limits.why_not_shape(first->extents())) return why;
    }
    if (!limits.broadcast && op.elementwise && !operand.is_scalar && type->shape != *first)
      return "broadcasting";
  }
  for (const auto& [name, value] : with_defaults(op, inputs, step.attributes)) {
    const auto allowed = limits.attributes.find(name);
    if (allowed != limits.attributes.end() && !is_among(value, allowed->second))
      return "this " + name;
  }
  return why_no_room(limits, the_case, step, types);
}

std::optional<std::string> why_no_hook(const Capabilities& offered, const Case& the_case,
                                       const Step& step) {
  const StepSupport* hook = offered.hook_for(step.op);
  if (hook == nullptr) return formatted("it has no {} step", step.op);
  for (const std::string& name : step.inputs) {
    const Input* input = the_case.find_input(name);
    if (input != nullptr && !hook->dtypes.contains(input->tensor.dtype()))
      return formatted("it has no {} step for {}", step.op, name_of(input->tensor.dtype()));
  }
  for (const auto& [name, value] : attributes_for_hook(step)) {
    const bool matters = step.attributes.has(name) || hook->attributes.contains(name);
    if (matters && !offered.allows(step.op, name, value))
      return formatted("its {} does not take this {}", step.op, name);
  }
  return std::nullopt;
}

// A form from a later opset than the binding's, or a dtype that it would have had to name.
std::optional<std::string> why_too_new(const OperatorSupport& support, const Operator& op,
                                       const Step& step, const CaseTypes& types,
                                       int64_t model_opset) {
  for (const Strings* names : {&step.inputs, &step.outputs}) {
    for (const std::string& name : *names) {
      if (!name.empty() && !(kDefaultDTypes | support.dtypes).contains(types.of(name).dtype))
        return std::string(name_of(types.of(name).dtype));
    }
  }
  const int64_t opset = std::max(support.limits.opset, model_opset);
  const bool is_newer = !op.dtypes_in(opset).contains(types.data_dtype(step)) ||
                        (op.call_since != nullptr &&
                         op.call_since({types.inputs_of(step), types.attributes_of(step)}) > opset);
  return is_newer ? std::optional(formatted("this form, which opset {} lacks", opset))
                  : std::nullopt;
}

// Most cases are one operator that is offered without limits, and then nothing need be inferred.
bool is_plainly_offered(const Capabilities& offered, const Case& the_case) {
  if (the_case.steps.size() != 1 || !the_case.refusal.empty()) return false;
  const Step& step = the_case.steps.front();
  const Operator* op = operator_of(step);
  if (op == nullptr || op->dtype_made != nullptr || step.inputs.empty() ||
      op->operand_at(0).role != Operand::Role::data)
    return false;
  const Input* data = the_case.find_input(step.inputs.front());
  const OperatorSupport* support =
      data == nullptr ? nullptr : offered.find(step, data->tensor.dtype());
  const bool has_one_form = op->call_since == nullptr && op->later_dtypes.empty() &&
                            (op->dtypes & kNarrowDTypes).empty() && op->moves != Moves::converting;
  return support != nullptr && !support->limits.narrows() && has_one_form &&
         (step.in_place.empty() || offered.in_place);
}

bool is_refused_by_the_reference(Case the_case) {
  the_case.observe.clear();
  for (const Step& step : the_case.steps) {
    if (!step.outputs.empty() && !step.outputs.front().empty())
      the_case.observe.push_back(step.outputs.front());
  }
  const Outcome outcome = Interpreter(std::make_unique<CpuDevice>()).run(the_case);
  return std::ranges::any_of(
      outcome.values, [](const Value& value) { return std::holds_alternative<Refusal>(value); });
}

}  // namespace

const OperatorSupport* Capabilities::find(const Step& step, DType dtype) const {
  const std::vector<OperatorSupport>& offered = step.runs_backward() ? gradients : operators;
  const auto found = std::ranges::find_if(offered, [&](const OperatorSupport& support) {
    return support.covers(step.op) && support.dtypes.contains(dtype) &&
           support.spec.empty() == (operator_of(step) != nullptr);
  });
  return found == offered.end() ? nullptr : &*found;
}

const std::shared_ptr<const Capabilities>& Capabilities::everything() {
  static const auto kEverything = std::make_shared<const Capabilities>(
      Interpreter(std::make_unique<CpuDevice>()).capabilities());
  return kEverything;
}

const StepSupport* Capabilities::hook_for(std::string_view step) const {
  const auto found = std::ranges::find_if(steps, [&](const StepSupport& hook) {
    return hook.name == step || hook.name == StepSupport::kEveryStep;
  });
  return found == steps.end() ? nullptr : &*found;
}

bool Capabilities::allows(std::string_view step, std::string_view attribute,
                          const Attribute& value) const {
  const StepSupport* hook = hook_for(step);
  if (hook == nullptr) return false;
  // As in lr_mult.3
  const auto allowed = hook->attributes.find(attribute.substr(0, attribute.find('.')));
  return allowed == hook->attributes.end() ? hook->takes_others || is_neutral(attribute, value)
                                           : is_among(value, allowed->second);
}

std::optional<std::string> Capabilities::why_unsupported(const Case& the_case) const {
  if (the_case.is_giant && std::ranges::none_of(operators, &OperatorSupport::takes_giants))
    return "it is a giant, which only a CUDA file on cuda-host can run";
  if (is_plainly_offered(*this, the_case)) return std::nullopt;
  if (the_case.lacks_a_reference() && (decomposes || !watches_accesses))
    return "its spec gives no result, and only a CUDA file on cuda-host is checked without one";
  if (decomposes && the_case.has_a_body()) return why_unsupported(inlined(the_case));
  if (!onnx && has_control_steps(the_case)) return "it does not take ONNX models";
  const CaseTypes types(the_case, Knowledge::full);
  bool needs_hooks = false;
  for (const Step& step : the_case.steps) {
    if (step.op == kForeignStep || is_control_step(step.op)) {
      if (onnx) continue;
      return "it does not take ONNX models";
    }
    if (is_state_step(step.op)) {
      if (offers_every_step()) continue;
      if (auto why = why_no_hook(*this, the_case, step)) return why;
      needs_hooks = true;
      continue;
    }
    const DType dtype = types.data_dtype(step);
    const OperatorSupport* support = find(step, dtype);
    if (support == nullptr) {
      return formatted("it has no {}{} for {}", step.runs_backward() ? "gradient of " : "", step.op,
                       name_of(dtype));
    }
    if (!step.in_place.empty() && !in_place && !step.body)
      return "it does not run in place on request";
    const Operator* op = operator_of(step);
    std::optional<std::string> why =
        op == nullptr ? std::nullopt
                      : why_too_new(*support, *op, step, types, onnx ? the_case.opset : 0);
    if (!why && support->limits.narrows())
      why = why_outside(support->limits, the_case, step, types);
    if (why) return formatted("its {} does not take {}", step.op, *why);
  }
  if (!validates &&
      (!the_case.refusal.empty() || (needs_hooks && is_refused_by_the_reference(the_case))))
    return "an outside backend gets no case that must be refused";
  return std::nullopt;
}

Arithmetic declared_arithmetic(const char* accumulate, double ulps, bool flush_to_zero, bool tf32) {
  if (!std::isfinite(ulps) || ulps < 0) fail("ulps must be a number of 0 or more, not {}", ulps);
  const DType dtype = accumulate != nullptr ? parse_dtype(accumulate) : DType::float32;
  if (!kFloats.contains(dtype)) fail("accumulate takes a float type, not {}", name_of(dtype));
  return {dtype, ulps, flush_to_zero, tf32};
}

void require_whole_bytes(DType dtype) {
  if (row_of(dtype).bits >= 8) return;
  throw Unsupported(
      formatted("its {} operand must be declared as uint8, and go through Unpack", name_of(dtype)));
}

Attributes attributes_for_hook(const Step& step) {
  const StateStep* state_step = find_state_step(step.op);
  return state_step == nullptr || state_step->attributes_for_hook == nullptr
             ? step.attributes
             : state_step->attributes_for_hook(step.attributes);
}

}  // namespace tensorvet
