#include "case/bodies.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "case/expect.hpp"
#include "ops/control/unroll.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

using NameSet = std::set<std::string>;

bool passes_gradient(const Step& step, size_t input, const NameSet& varying,
                     const CaseTypes& types) {
  const std::string& name = step.inputs[input];
  return varying.contains(name) &&
         has_gradient(operator_named(step.op), input, types.of(name).dtype);
}

// The values that have a gradient with respect to any of `sources`.
NameSet varying_with(NameSet sources, const std::vector<Step>& steps, const CaseTypes& types) {
  for (const Step& step : steps) {
    bool varies = false;
    for (size_t i = 0; i < step.inputs.size(); ++i)
      varies = varies || passes_gradient(step, i, sources, types);
    for (size_t i = 0; varies && i < step.outputs.size(); ++i) {
      const std::string& name = step.outputs[i];
      if (!name.empty() && takes_head(operator_named(step.op), i, types.of(name).dtype))
        sources.insert(name);
    }
  }
  return sources;
}

// Reverse mode, in steps that each run one operator backward.
class BackwardSteps {
 public:
  BackwardSteps(const std::vector<Step>& forward, const Step& call, const CaseTypes& types,
                std::vector<Step>& steps)
      : steps_(steps) {
    NameSet wanted;
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (!call.gradients[i].empty()) wanted.insert(call.inputs[i]);
    }
    const NameSet varying = varying_with(wanted, forward, types);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (!call.heads[i].empty()) give(call.outputs[i], call.heads[i]);
    }
    for (const Step& step : std::views::reverse(forward)) reverse(step, varying, types);
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (call.gradients[i].empty()) continue;
      if (!totals_.contains(call.inputs[i]))
        fail("no gradient of {} reaches '{}'", call.op, call.inputs[i]);
      steps_.push_back({"Identity", {}, {totals_[call.inputs[i]]}, {call.gradients[i]}});
    }
  }

 private:
  std::string fresh_name() { return formatted("backward#{}.{}", steps_.size(), ++names_); }

  void give(const std::string& value, const std::string& term) {
    const auto [total, is_first] = totals_.emplace(value, term);
    if (is_first) return;
    steps_.push_back({"Add", {}, {total->second, term}, {fresh_name()}});
    total->second = steps_.back().outputs.front();
  }

  void reverse(const Step& step, const NameSet& varying, const CaseTypes& types) {
    Step backward = step;
    bool has_head = false;
    for (std::string& name : backward.outputs) {
      const bool flows = totals_.contains(name) && varying.contains(name);
      backward.heads.push_back(flows ? totals_[name] : "");
      has_head = has_head || flows;
      if (!name.empty()) name = fresh_name();
    }
    if (!has_head) return;
    for (size_t i = 0; i < step.inputs.size(); ++i)
      backward.gradients.push_back(passes_gradient(step, i, varying, types) ? fresh_name() : "");
    steps_.push_back(backward);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!backward.gradients[i].empty()) give(step.inputs[i], backward.gradients[i]);
    }
  }

  std::vector<Step>& steps_;
  std::map<std::string, std::string> totals_;  // For a value, its gradient so far.
  int names_ = 0;
};

// The body's own names are made unlike the case's, and those of any other call's body.
std::string name_in_case(const Step& call, const std::string& name) {
  const Graph& body = *call.body;
  if (const auto input = std::ranges::find(body.inputs, name, &Graph::Parameter::name);
      input != body.inputs.end())
    return call.inputs[input - body.inputs.begin()];
  if (const auto output = std::ranges::find(body.outputs, name); output != body.outputs.end())
    return call.outputs[output - body.outputs.begin()];
  return name.empty() ? name : formatted("{}/{}", call.outputs.front(), name);
}

std::vector<Step> steps_within(const Step& call) {
  std::vector<Step> steps = call.body->steps;
  for (Step& step : steps) {
    for (Strings* names : {&step.inputs, &step.outputs}) {
      for (std::string& name : *names) name = name_in_case(call, name);
    }
  }
  return steps;
}

// `add_backward` appends the backward pass of a call, given its forward steps.
template <class AddBackward>
Case with_steps_within(Case plain, AddBackward add_backward) {
  for (Step& step : std::exchange(plain.steps, {})) {
    if (!step.body) {
      plain.steps.push_back(std::move(step));
      continue;
    }
    for (const Input& constant : step.body->constants)
      plain.inputs.push_back(
          {.name = name_in_case(step, constant.name), .tensor = constant.tensor, .constant = true});
    const std::vector<Step> forward = steps_within(step);
    plain.steps.insert(plain.steps.end(), forward.begin(), forward.end());
    if (step.runs_backward()) add_backward(step, forward, plain);
  }
  return plain;
}

// Lists the plain steps in a case, and follows their values in the reference.
class CaseWriter final : public StepRunner {
 public:
  explicit CaseWriter(Case the_case) : plain(std::move(the_case)) {
    plain.steps.clear();
    for (const Input& input : plain.inputs) hold(input.name, to_reference(input.tensor));
  }

  void define(const Input& constant) override {
    plain.inputs.push_back(constant);
    hold(constant.name, to_reference(constant.tensor));
  }

  void run(const Step& step, const Step* /*origin*/) override {
    std::vector<const ReferenceTensor*> inputs;
    for (const std::string& name : step.inputs)
      inputs.push_back(name.empty() ? nullptr : &value(name));
    std::vector<ReferenceTensor> results =
        evaluate(operator_named(step.op), inputs, step.attributes, {.regrouped = true});
    for (size_t i = 0; i < std::min(results.size(), step.outputs.size()); ++i)
      hold(step.outputs[i], std::move(results[i]));
    plain.steps.push_back(step);
  }

  Dims dims_of(const std::string& name) override { return value(name).dims; }

  Reals values_of(const std::string& name) override {
    if (value(name).least_certainty() != Certainty::specified)
      fail("'{}' steers it, and has no one right value", name);
    return rounded(value(name)).reals();
  }

  Case plain;

 private:
  void hold(const std::string& name, ReferenceTensor tensor) {
    budget_.spend(name, tensor.dims);
    values_.emplace(name, std::move(tensor));
  }

  const ReferenceTensor& value(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) fail("'{}' is not defined", name);
    return found->second;
  }

  std::map<std::string, ReferenceTensor> values_;
  ElementBudget budget_{kMaxElementsAtOnce};
};

}  // namespace

Case inlined_forward(const Case& the_case) {
  return with_steps_within(the_case, [](const Step& call, const std::vector<Step>&, Case& plain) {
    for (const std::string& name : call.gradients) std::erase(plain.observe, name);
    if (plain.observe.empty()) plain.observe = call.outputs;
  });
}

Case inlined(const Case& the_case) {
  return with_steps_within(the_case, [&](const Step& call, const std::vector<Step>& forward,
                                         Case& plain) {
    const BackwardSteps appended(forward, call, CaseTypes(the_case, Knowledge::full), plain.steps);
  });
}

GradientPaths gradient_paths(const Case& the_case, const Step& call) {
  const CaseTypes types(the_case, Knowledge::full);
  const std::vector<Step> forward = steps_within(call);
  GradientPaths paths{std::vector<bool>(call.outputs.size()),
                      std::vector<bool>(call.inputs.size())};
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    const NameSet varying = varying_with({call.inputs[input]}, forward, types);
    for (size_t output = 0; output < call.outputs.size(); ++output) {
      if (varying.contains(call.outputs[output]))
        paths.outputs[output] = paths.inputs[input] = true;
    }
  }
  return paths;
}

bool has_control_steps(const Case& the_case) {
  return std::ranges::any_of(the_case.steps, is_control_step, &Step::op);
}

Case unrolled(const Case& the_case) {
  if (!has_control_steps(the_case)) return the_case;
  CaseWriter writer(the_case);
  Unroller unroller(writer);
  for (const Step& step : the_case.steps) unroller.run(step);
  for (const std::string& name : the_case.observe) {
    if (unroller.is_needed_by({.inputs = {name}})) fail("'{}' is observed, and is no tensor", name);
  }
  return std::move(writer.plain);
}

}  // namespace tensorvet
