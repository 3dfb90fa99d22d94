#include "harness/case.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "harness/state_steps.hpp"
#include "ops/registry.hpp"

namespace tensorvet {
namespace {

bool lists(const Strings& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

bool identical_inputs(const Input& a, const Input& b) {
  const Tensor& x = a.tensor;
  const Tensor& y = b.tensor;
  return a.name == b.name && a.declared == b.declared && a.constant == b.constant &&
         x.dims() == y.dims() && x.strides() == y.strides() && x.offset() == y.offset() &&
         same_contents(x.whole_storage(), y.whole_storage());
}

void validate_fusion(const Case& the_case, const Step& call) {
  require_kernel_name(call.op);
  for (const Strings* names : {&call.inputs, &call.heads}) {
    for (const std::string& name : *names) {
      if (the_case.find_input(name) == nullptr && (names == &call.inputs || !name.empty()))
        fail("{} reads '{}', which is not an input", call.op, name);
    }
  }
  for (const std::string& name : call.outputs) {
    const auto makes_it = [&](const Step& step) { return lists(step.outputs, name); };
    if (name.empty() || std::ranges::none_of(the_case.steps, makes_it))
      fail("{} gives '{}', which no step makes", call.op, name);
  }
  for (const Step& step : the_case.steps) {
    if (is_state_step(step.op) || step.runs_backward() || !step.in_place.empty())
      fail("the steps of {} must be plain operators, and {} is not", call.op, step.op);
  }
  Strings results = call.runs_backward() ? call.gradients : call.outputs;
  std::erase(results, "");
  if (results != the_case.observe) fail("the case must observe just what {} gives", call.op);
}

void validate_passes(const Step& step) {
  if (step.runs_backward() &&
      (is_state_step(step.op) || !step.in_place.empty() ||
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
  if (find_operator(name) != nullptr || is_state_step(name) || name == kForeignStep)
    fail("a fused kernel needs a name of its own, and {} is taken", name);
}

void ElementBudget::spend(const std::string& name, const Dims& dims) {
  if (!has_modest_extents(dims) || element_count(dims) > kMaxEvaluatedElements - spent_) {
    fail("'{}' has shape {}, which takes the case above the limit of {} elements", name,
         bracketed(dims), with_commas(kMaxEvaluatedElements));
  }
  spent_ += element_count(dims);
}

const Input* Case::find_input(std::string_view name) const {
  const auto found = std::ranges::find(inputs, name, &Input::name);
  return found == inputs.end() ? nullptr : &*found;
}

void validate_structure(const Case& the_case) {
  std::set<std::string_view> defined;
  const auto define = [&](const std::string& name) {
    if (name.empty()) fail("an input or an output has an empty name");
    if (!defined.insert(name).second) fail("the name '{}' is defined twice", name);
  };
  ElementBudget budget;
  for (const Input& input : the_case.inputs) {
    define(input.name);
    const Tensor& tensor = input.tensor;
    budget.spend(input.name, tensor.dims());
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
    if (!is_state_step(step.op)) operator_named(step.op);
    for (const Strings* names : {&step.inputs, &step.heads}) {
      for (const std::string& name : *names) {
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
  if (the_case.fused) {
    const Step& call = the_case.fused->call;
    for (const std::string& name : call.gradients) {
      if (!name.empty()) define(name);
    }
    validate_passes(call);
    validate_fusion(the_case, call);
  }
  if (the_case.observe.empty()) fail("the case observes nothing");
  for (const std::string& name : the_case.observe) {
    if (defined.erase(name) == 0) fail("'{}' is observed twice, or never defined", name);
  }
}

size_t storage_owner(const Case& the_case, size_t input) {
  size_t owner = 0;
  while (the_case.inputs[owner].tensor.storage() != the_case.inputs[input].tensor.storage())
    ++owner;
  return owner;
}

bool identical(const Case& a, const Case& b) {
  if (a.property != b.property || a.steps != b.steps || a.observe != b.observe ||
      a.variant != b.variant || a.refusal != b.refusal || a.fused != b.fused ||
      a.opset != b.opset || !std::ranges::equal(a.inputs, b.inputs, identical_inputs)) {
    return false;
  }
  for (size_t i = 0; i < a.inputs.size(); ++i) {
    if (storage_owner(a, i) != storage_owner(b, i)) return false;
  }
  return true;
}

Strings ops_of(const Case& the_case) {
  std::set<std::string> names;
  for (const Step& step : the_case.steps) names.insert(step.op);
  return {names.begin(), names.end()};
}

const Operand& operand_in(const Step& step, size_t input) {
  static constexpr Operand kState{"state"};
  const Operator* op = find_operator(step.op);
  return op == nullptr ? kState : op->operand_at(input);
}

DTypeSet dtypes_of(const Case& the_case) {
  if (the_case.fused) return {the_case.fused->dtype};
  DTypeSet dtypes;
  for_each_use(the_case, [&](const Input& input, const Operand& operand) {
    if (operand.role == Operand::Role::data) dtypes = dtypes | DTypeSet{input.tensor.dtype()};
  });
  for (const Step& step : the_case.steps) {
    const Operator* op = find_operator(step.op);
    if (op != nullptr && op->dtype_made != nullptr)
      dtypes = dtypes | DTypeSet{op->dtype_made(step.attributes)};
  }
  return dtypes;
}

}  // namespace tensorvet
