#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "case/case.hpp"
#include "case/value.hpp"

namespace tensorvet {

class Device;

// A state step is one that is no operator, such as a save or an update. The engine knows none:
// each part of impl/state registers its own. docs/formats.md, docs/datasets.md and docs/symbols.md
// list their inputs, outputs and attributes.

bool is_state_step(std::string_view name);

// One value for each of the step's outputs. A refusal is thrown as an Error.
std::vector<Value> run_state_step_on(Device& device, const Step& step,
                                     std::span<const Value> inputs);

// Whether the device has any part in the step.
bool uses_the_device(const Step& step);

// An int64 vector: ndim, then the extents, both as the step's mode writes them.
Tensor spelling_to_tensor(const Spelling& spelling);
Spelling spelling_from_tensor(const Tensor& tensor);

// A step with the values of its inputs. Each accessor throws if they are not what it asks for.
struct StepCall {
  const Step& step;
  std::span<const Value> inputs;
  Device* device = nullptr;  // Null where the call is only read, and not run.

  template <class T>
  const T& input(size_t position) const {
    const T* held = position < inputs.size() ? std::get_if<T>(&inputs[position]) : nullptr;
    if (held == nullptr) reject_input(position);
    return *held;
  }

  template <class T>
  const T& only_input() const {
    require_inputs(1);
    return input<T>(0);
  }

  template <class Object>
  Object& object(size_t position) const {
    const auto* held = std::any_cast<std::shared_ptr<Object>>(&input<Handle>(position).object);
    if (held == nullptr) reject_input(position);
    return **held;
  }

  // A tensor or a sparse one.
  Array array(size_t position) const;

  // All the inputs from `first` on.
  std::vector<Tensor> tensors(size_t first = 0) const;

  // The step's attributes over these. Beyond them it may have only the `others`.
  Attributes attributes(const Attributes& defaults,
                        std::initializer_list<std::string_view> others = {}) const;

  void require_inputs(size_t count) const;
  [[noreturn]] void reject_input(size_t position) const;
};

// A NoArray is left off.
Value value_of(const Array& array);

template <class Object>
Handle handle_of(Object&& object) {
  return {std::make_shared<std::remove_cvref_t<Object>>(std::forward<Object>(object))};
}

struct StateStep {
  std::string_view name;
  std::vector<Value> (*run)(const StepCall&);
  bool uses_the_device = false;
  // It carries an object's state over to another. What is lost there shows in whatever comes next.
  bool resumes = false;
  // Another step, from which a finding does not tell this one.
  std::string_view counts_as;
  // What a backend's hook is given, if that is more than the step's own attributes.
  Attributes (*attributes_for_hook)(const Attributes&) = nullptr;
};

// Before any thread reads a case. The steps must last as long as the program.
void register_state_steps(std::span<const StateStep> steps);

// Null if there is none.
const StateStep* find_state_step(std::string_view name);

}  // namespace tensorvet
