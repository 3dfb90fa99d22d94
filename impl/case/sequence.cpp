#include "case/sequence.hpp"

#include <algorithm>
#include <set>

#include "case/state_step.hpp"

namespace tensorvet {
namespace {

std::string name_in_call(const std::string& name, size_t position) {
  const std::string stem = name.substr(0, name.find('@'));
  return position == 0 || name.empty() ? stem : formatted("{}@{}", stem, position + 1);
}

bool is_read_by(const Step& call, const std::string& name) {
  return std::ranges::count(call.inputs, name) + std::ranges::count(call.heads, name) > 0;
}

void append_call(Case& sequence, Case call) {
  const auto rename = [position = sequence.steps.size()](std::string& name) {
    name = name_in_call(name, position);
  };
  Step& step = call.steps.front();
  for (Strings* names : {&step.inputs, &step.outputs, &step.heads, &step.gradients, &call.observe})
    std::ranges::for_each(*names, rename);
  for (auto& [output, input] : std::exchange(step.in_place, {}))
    step.in_place[name_in_call(output, sequence.steps.size())] =
        name_in_call(input, sequence.steps.size());
  // Inputs of one call may be views of each other, and those of two calls never are.
  std::map<const Storage*, std::shared_ptr<Storage>> copies;
  for (Input& input : call.inputs) {
    rename(input.name);
    std::shared_ptr<Storage>& storage = copies[input.tensor.storage().get()];
    if (!storage) storage = input.tensor.whole_storage().copy().storage();
    sequence.inputs.push_back(input);
    sequence.inputs.back().tensor = input.tensor.over(storage);
  }
  sequence.observe.insert(sequence.observe.end(), call.observe.begin(), call.observe.end());
  sequence.steps.push_back(std::move(step));
  sequence.variant = call.variant;
}

}  // namespace

Case sequence_of(std::span<const Case> calls) {
  Case sequence{.is_a_sequence = true};
  for (const Case& call : calls) append_call(sequence, call);
  return sequence;
}

Case call_in(const Case& sequence, size_t position) {
  const Step& step = sequence.steps.at(position);
  Case call{.property = sequence.property, .steps = {step}, .variant = sequence.variant};
  for (const Input& input : sequence.inputs) {
    if (!is_read_by(step, input.name)) continue;
    call.inputs.push_back(input);
    call.inputs.back().reuses.clear();
  }
  for (const std::string& name : step.runs_backward() ? step.gradients : step.outputs) {
    if (std::ranges::count(sequence.observe, name) > 0) call.observe.push_back(name);
  }
  return call;
}

Case with_remaining_calls(const Case& rest) {
  Case sequence{.property = rest.property, .is_a_sequence = true};
  std::map<std::string, std::string> holders;  // For a tensor, the first input that is left in it.
  for (size_t position = 0; position < rest.steps.size(); ++position) {
    Case call = call_in(rest, position);
    for (Input& input : call.inputs) {
      const std::string& reused = rest.find_input(input.name)->reuses;
      const auto [holder, is_first] =
          holders.emplace(reused.empty() ? input.name : reused, name_in_call(input.name, position));
      if (!is_first) input.reuses = holder->second;
    }
    append_call(sequence, std::move(call));
  }
  return sequence;
}

void validate_sequence(const Case& the_case) {
  const auto is_alone = [&](const Input& input) {
    return input.tensor.is_plain() &&
           std::ranges::count(the_case.inputs, input.tensor.storage(),
                              [](const Input& it) { return it.tensor.storage(); }) == 1;
  };
  for (const Input& input : the_case.inputs) {
    if (input.reuses.empty()) continue;
    const Input* holder = the_case.find_input(input.reuses);
    if (!the_case.is_a_sequence || holder == nullptr || !holder->reuses.empty() ||
        type_text(holder->tensor) != type_text(input.tensor) || !is_alone(*holder) ||
        !is_alone(input)) {
      fail("'{}' reuses '{}', which needs a sequence, and two plain inputs of one type", input.name,
           input.reuses);
    }
  }
  if (!the_case.is_a_sequence) return;
  if (the_case.is_giant || std::ranges::any_of(the_case.steps, is_state_step, &Step::op))
    fail("a sequence has no giant and no state step");
  std::set<std::string> read{""};
  for (size_t position = 0; position < the_case.steps.size(); ++position) {
    const Case call = call_in(the_case, position);
    validate_structure(call);
    std::set<std::string> taken;
    for (const Input& input : call.inputs) {
      const std::string& reused = the_case.find_input(input.name)->reuses;
      if (read.contains(input.name) || !read.contains(reused) ||
          !taken.insert(reused.empty() ? input.name : reused).second)
        fail("'{}' must be of one call, and reuse only what an earlier call had", input.name);
    }
    read.merge(taken);
    for (const Input& input : call.inputs) read.insert(input.name);
  }
}

}  // namespace tensorvet
