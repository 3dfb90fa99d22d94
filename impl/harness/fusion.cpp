#include "harness/fusion.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "ops/registry.hpp"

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
NameSet varying_with(NameSet sources, const Case& the_case, const CaseTypes& types) {
  for (const Step& step : the_case.steps) {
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
  BackwardSteps(const Case& forward, const Step& call, std::vector<Step>& steps) : steps_(steps) {
    const CaseTypes types(forward, Knowledge::full);
    NameSet wanted;
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (!call.gradients[i].empty()) wanted.insert(call.inputs[i]);
    }
    const NameSet varying = varying_with(wanted, forward, types);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (!call.heads[i].empty()) give(call.outputs[i], call.heads[i]);
    }
    for (const Step& step : std::views::reverse(forward.steps)) reverse(step, varying, types);
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (call.gradients[i].empty()) continue;
      if (!totals_.contains(call.inputs[i]))
        fail("no gradient of {} reaches '{}'", call.op, call.inputs[i]);
      steps_.push_back({"Identity", {}, {totals_[call.inputs[i]]}, {call.gradients[i]}});
    }
  }

 private:
  std::string fresh_name() { return formatted("backward#{}", ++names_); }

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

// An infinity that the spec spells out is a mask, and is meant. Any other, and any NaN, depends on
// the formula and on where it rounds.
class Doubter {
 public:
  explicit Doubter(const Case& plain) : plain_(plain) {
    for (const Input& input : plain.inputs) {
      if (input.constant && std::ranges::any_of(input.tensor.reals(), is_infinite))
        masks_.insert(input.name);
    }
  }

  void operator()(const std::string& name, ReferenceTensor& value) {
    const bool may_mask = std::ranges::any_of(plain_.steps, [&](const Step& step) {
      const auto is_mask = [&](const std::string& input) { return masks_.contains(input); };
      return std::ranges::count(step.outputs, name) > 0 &&
             std::ranges::any_of(step.inputs, is_mask);
    });
    std::visit(
        [&](auto& elements) {
          for (auto& each : elements) {
            if (each.certainty == Certainty::conventional) each.certainty = Certainty::undetermined;
          }
        },
        value.elements);
    if (!is_float(value.dtype)) return;
    for (Bounded& x : std::get<std::vector<Bounded>>(value.elements)) {
      x.sign_of_zero = Certainty::undetermined;
      if (may_mask && is_infinite(x.value)) {
        masks_.insert(name);
      } else if (!std::isfinite(x.value)) {
        x.certainty = Certainty::undetermined;
      }
    }
  }

 private:
  static bool is_infinite(double x) { return std::isinf(x); }

  const Case& plain_;
  NameSet masks_;
};

}  // namespace

Case unfused(const Case& the_case) {
  Case plain = the_case;
  plain.fused.reset();
  if (the_case.fused && the_case.fused->call.runs_backward())
    const BackwardSteps appended(the_case, the_case.fused->call, plain.steps);
  return plain;
}

GradientPaths gradient_paths(const Case& the_case, const Step& call) {
  const CaseTypes types(the_case, Knowledge::full);
  GradientPaths paths{std::vector<bool>(call.outputs.size()),
                      std::vector<bool>(call.inputs.size())};
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    const NameSet varying = varying_with({call.inputs[input]}, the_case, types);
    for (size_t output = 0; output < call.outputs.size(); ++output) {
      if (varying.contains(call.outputs[output]))
        paths.outputs[output] = paths.inputs[input] = true;
    }
  }
  return paths;
}

Expected expect_fused(const Case& the_case, const Backend& backend, const Loosen& loosen) {
  TV_ASSERT(the_case.fused.has_value());
  Arithmetic arithmetic = declared_by(backend, loosen)(the_case.fused->call, the_case.fused->dtype);
  arithmetic.regrouped = true;
  const Case plain = unfused(the_case);
  Doubter doubt(plain);
  Expected expected =
      expect(plain, [&](const Step&, DType) { return arithmetic; }, std::ref(doubt));
  for (size_t i = 0; i < expected.size(); ++i) doubt(plain.observe[i], expected[i]);
  return expected;
}

}  // namespace tensorvet
