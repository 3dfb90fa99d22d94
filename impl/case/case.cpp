#include "case/case.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/random.hpp"
#include "case/bodies.hpp"
#include "case/sequence.hpp"
#include "case/state_step.hpp"
#include "ir/binary_codec.hpp"
#include "ops/control/unroll.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

bool lists(const Strings& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

void validate_body(const Step& call) {
  require_kernel_name(call.op);
  const Graph& body = *call.body;
  if (call.inputs.size() != body.inputs.size() || call.outputs.size() != body.outputs.size() ||
      lists(call.inputs, "") || lists(call.outputs, ""))
    fail("{} must name each input and each output of its body", call.op);
  if (std::ranges::all_of(body.inputs, [](const auto& input) { return input.dtype.has_value(); }))
    fail("some input of the body of {} must have no dtype of its own", call.op);
  for (const std::string& name : body.outputs) {
    const auto makes_it = [&](const Step& step) { return lists(step.outputs, name); };
    if (name.empty() || std::ranges::none_of(body.steps, makes_it))
      fail("{} gives '{}', which no step makes", call.op, name);
  }
  for (const Step& step : body.steps) {
    if (is_state_step(step.op) || is_control_step(step.op) || step.runs_backward() ||
        !step.in_place.empty() || step.body)
      fail("the steps of {} must be plain operators, and {} is not", call.op, step.op);
  }
}

void validate_step(const Step& step) {
  if (std::max(step.inputs.size(), step.outputs.size()) > kMaxInputsOrSteps)
    fail("{} has more than {} inputs or outputs", step.op, with_commas(kMaxInputsOrSteps));
  if (!step.types.empty()) fail("{} states its types, which are for tensorvet to infer", step.op);
  if (step.body) {
    validate_body(step);
  } else if (!is_state_step(step.op) && !is_control_step(step.op)) {
    operator_named(step.op);
  }
}

void validate_passes(const Step& step) {
  if (step.runs_backward() &&
      (is_state_step(step.op) || is_control_step(step.op) || !step.in_place.empty() ||
       step.heads.size() != step.outputs.size() || step.gradients.size() != step.inputs.size())) {
    fail(
        "a backward pass needs an operator that is not in place, a head for each output and a "
        "gradient for each input; {} has {} and {}",
        step.op, counted(step.heads.size(), "head"), counted(step.gradients.size(), "gradient"));
  }
  for (const auto& [output, input] : step.in_place) {
    if (output.empty() || !lists(step.outputs, output) || input.empty() ||
        !lists(step.inputs, input)) {
      fail("{} writes '{}' over '{}', which are not its output and input", step.op, output, input);
    }
  }
}

}  // namespace

void require_kernel_name(const std::string& name) {
  constexpr size_t kLongest = 100;
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || name.size() > kLongest || !std::ranges::all_of(name, is_allowed))
    fail("a fused kernel's name is 1 to {} letters, digits and _, not '{}'", kLongest,
         printable(name));
  if (is_state_step(name) || is_control_step(name) || name == kForeignStep)
    fail("a fused kernel needs a name of its own, and {} is taken", name);
}

void ElementBudget::spend(const std::string& name, const Dims& dims) {
  if (std::ranges::any_of(dims, [](int64_t extent) { return extent < 0; }) ||
      !has_modest_extents(dims) || element_count(dims) > limit_ - spent_) {
    fail("'{}' has shape {}, which takes the case above the limit of {} elements", name,
         bracketed(dims), with_commas(limit_));
  }
  spent_ += element_count(dims);
}

const Input* Case::find_input(std::string_view name) const {
  const auto found = std::ranges::find(inputs, name, &Input::name);
  return found == inputs.end() ? nullptr : &*found;
}

int64_t most_elements_in(const Case& the_case) {
  if (std::ranges::any_of(the_case.steps, is_state_step, &Step::op)) return kMaxEvaluatedElements;
  return the_case.is_giant ? kMaxStride : kMaxElementsInACase;
}

void validate_structure(const Case& the_case) {
  std::set<std::string_view> defined;
  const auto define = [&](const std::string& name) {
    if (name.empty()) fail("an input or an output has an empty name");
    if (!defined.insert(name).second) fail("the name '{}' is defined twice", name);
  };
  ElementBudget budget(most_elements_in(the_case));
  ElementBudget held(kMaxElementsInACase);
  for (const Input& input : the_case.inputs) {
    define(input.name);
    const Tensor& tensor = input.tensor;
    budget.spend(input.name, input.dims());
    held.spend(input.name, tensor.dims());
    if (input.is_a_pattern() &&
        (!the_case.is_giant || tensor.rank() != 1 || tensor.size() == 0 || !tensor.is_plain()))
      fail("input '{}' is repeated, which needs a giant case and a plain vector", input.name);
    if (std::ranges::any_of(tensor.strides(),
                            [](int64_t s) { return s < -kMaxStride || s > kMaxStride; })) {
      fail("input '{}' has strides {}; the limit is {}", input.name, bracketed(tensor.strides()),
           with_commas(kMaxStride));
    }
    if (input.declared && !input.declared->admits(tensor.dims())) {
      fail("input '{}' has shape {}, but is declared {}", input.name, bracketed(tensor.dims()),
           to_string(*input.declared));
    }
  }
  for (const Step& step : the_case.steps) {
    validate_step(step);
    for (const Strings& names : {reads_of(step), step.heads}) {
      for (const std::string& name : names) {
        if (!name.empty() && !defined.contains(name)) {
          fail("{} reads '{}', which is not defined before it", step.op, name);
        }
      }
    }
    for (const std::string& name : step.outputs) {
      if (!name.empty() || &name == &step.outputs.front() || is_state_step(step.op)) define(name);
    }
    for (const std::string& name : step.gradients) {
      if (!name.empty()) define(name);
    }
    validate_passes(step);
  }
  if (the_case.variant > INT64_MAX)
    fail("the variant {} is above the limit of {}", the_case.variant, INT64_MAX);
  if (the_case.opset < 0 || the_case.opset > INT32_MAX) fail("{} is no opset", the_case.opset);
  if (the_case.observe.empty()) fail("the case observes nothing");
  for (const std::string& name : the_case.observe) {
    if (defined.erase(name) == 0) fail("'{}' is observed twice, or never defined", name);
  }
  validate_sequence(the_case);
  if (the_case.has_a_body() && !the_case.is_a_sequence)
    validate_structure(inlined_forward(the_case));
}

size_t storage_owner(const Case& the_case, size_t input) {
  size_t owner = 0;
  while (the_case.inputs[owner].tensor.storage() != the_case.inputs[input].tensor.storage())
    ++owner;
  return owner;
}

bool identical(const Case& a, const Case& b) {
  if (!same(a, b)) return false;
  for (size_t i = 0; i < a.inputs.size(); ++i) {
    if (storage_owner(a, i) != storage_owner(b, i)) return false;
  }
  return true;
}

uint64_t fingerprint_of(const Case& the_case) { return stable_hash(text_of(encoded(the_case))); }

const std::string* binding_of(const Case& the_case) {
  if (the_case.steps.empty() || !is_state_step(the_case.steps.front().op)) return nullptr;
  return std::get_if<std::string>(the_case.steps.front().attributes.find(kBindingAttribute));
}

std::string subject_of(const Case& the_case) {
  if (const std::string* name = binding_of(the_case)) return *name;
  const Strings ops = ops_of(the_case);
  return ops.size() == 1 && !is_state_step(ops.front()) ? ops.front() : the_case.property;
}

Strings ops_of(const Case& the_case) {
  std::set<std::string> names;
  for (const Step& step : the_case.steps) names.insert(step.op);
  return {names.begin(), names.end()};
}

const Operand& operand_in(const Step& step, size_t input) {
  static constexpr Operand kData{"data"};
  static constexpr Operand kParameter{"parameter", Operand::Role::parameter};
  if (step.body) return step.body->inputs[input].dtype ? kParameter : kData;
  const Operator* op = operator_of(step);
  return op == nullptr ? kData : op->operand_at(input);
}

DTypeSet dtypes_of(const Case& the_case) {
  DTypeSet dtypes;
  for_each_use(the_case, [&](const Input& input, const Operand& operand) {
    if (operand.role == Operand::Role::data) dtypes = dtypes | DTypeSet{input.tensor.dtype()};
  });
  for (const Step& step : the_case.steps) {
    const Operator* op = operator_of(step);
    if (op != nullptr && op->dtype_made != nullptr)
      dtypes = dtypes | DTypeSet{op->dtype_made(step.attributes)};
  }
  return dtypes;
}

}  // namespace tensorvet
