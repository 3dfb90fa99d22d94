#include "case/state_step.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

std::map<std::string_view, const StateStep*>& registered() {
  static std::map<std::string_view, const StateStep*> steps;
  return steps;
}

}  // namespace

void register_state_steps(std::span<const StateStep> steps) {
  for (const StateStep& step : steps) registered()[step.name] = &step;
}

const StateStep* find_state_step(std::string_view name) {
  const auto found = registered().find(name);
  return found == registered().end() ? nullptr : found->second;
}

bool is_state_step(std::string_view name) { return find_state_step(name) != nullptr; }

bool uses_the_device(const Step& step) {
  const StateStep* state_step = find_state_step(step.op);
  return state_step == nullptr || state_step->uses_the_device;
}

std::vector<Value> run_state_step_on(Device& device, const Step& step,
                                     std::span<const Value> inputs) {
  TV_ASSERT(is_state_step(step.op));
  std::vector<Value> outputs = find_state_step(step.op)->run({step, inputs, &device});
  if (outputs.size() != step.outputs.size()) {
    fail("gives {}, not {}", counted(outputs.size(), "output"), step.outputs.size());
  }
  return outputs;
}

Array StepCall::array(size_t position) const {
  const bool is_dense =
      position < inputs.size() && std::holds_alternative<Tensor>(inputs[position]);
  return is_dense ? Array(input<Tensor>(position)) : Array(input<SparseTensor>(position));
}

std::vector<Tensor> StepCall::tensors(size_t first) const {
  std::vector<Tensor> all;
  for (size_t i = first; i < inputs.size(); ++i) all.push_back(input<Tensor>(i));
  return all;
}

Attributes StepCall::attributes(const Attributes& defaults,
                                std::initializer_list<std::string_view> others) const {
  for (const auto& [name, value] : step.attributes) {
    if (defaults.find(name) == nullptr && std::ranges::count(others, name) == 0) {
      fail("{} has no attribute '{}'", step.op, name);
    }
  }
  return step.attributes.over(defaults);
}

void StepCall::require_inputs(size_t count) const {
  if (inputs.size() != count)
    fail("{} takes {}, not {}", step.op, counted(count, "input"), inputs.size());
}

void StepCall::reject_input(size_t position) const {
  if (position >= inputs.size()) fail("{} has too few inputs", step.op);
  fail("{} cannot take '{}' as its input {}", step.op, step.inputs[position], position);
}

Value value_of(const Array& array) {
  if (const auto* dense = std::get_if<Tensor>(&array)) return *dense;
  if (const auto* sparse = std::get_if<SparseTensor>(&array)) return *sparse;
  return LeftOff{};
}

Tensor spelling_to_tensor(const Spelling& spelling) {
  Dims numbers{spelling.ndim};
  numbers.insert(numbers.end(), spelling.dims.begin(), spelling.dims.end());
  return Tensor::from_integers(DType::int64, {std::ssize(numbers)}, numbers);
}

Spelling spelling_from_tensor(const Tensor& tensor) {
  if (tensor.dtype() != DType::int64 || tensor.rank() != 1 || tensor.size() == 0) {
    fail("a spelling is an int64 vector that begins with ndim, not {}", type_text(tensor));
  }
  const Dims numbers = tensor.integers();
  return {numbers.front(), Dims(numbers.begin() + 1, numbers.end())};
}

}  // namespace tensorvet
