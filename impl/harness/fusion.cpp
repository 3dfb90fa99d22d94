#include "harness/fusion.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "ops/registry.hpp"
#include "tensor/strides.hpp"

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

// NaN and infinities depend on the formula and on where it rounds, and are left undetermined, with
// three exceptions: one that is only moved, one that the spec spells out as a mask, and a NaN or a
// mask of -inf that an elementwise step takes over from its operand.
class Doubter {
 public:
  explicit Doubter(const Case& plain) : plain_(plain) {
    for (const Input& input : plain.inputs) {
      if (!is_float(input.tensor.dtype())) continue;
      const ReferenceTensor value = to_reference(input.tensor);
      if (input.constant && std::ranges::any_of(value.as<Bounded>(), [](const Bounded& x) {
            return std::isinf(x.value);
          }))
        spelt_.insert(input.name);
      remember_specials(input.name, value);
    }
  }

  // For what later steps read.
  void operator()(const std::string& name, ReferenceTensor& value) {
    value.doubt_conventions();
    settle(name, value, [](Bounded& x) {
      if (std::isinf(x.value)) x.sign_of_zero = Certainty::specified;
    });
  }

  // For what the kernel gives. Another formula may turn a mask into NaN, but into nothing finite.
  // One that clamps may lose a NaN.
  void conclude(const std::string& name, ReferenceTensor& value, Reading reading) {
    settle(name, value, [&](Bounded& x) {
      x = std::isnan(x.value) ? Bounded::undetermined(kNaN)
                              : Bounded{reading.pick({x.value, kNaN}), 0, Certainty::conventional};
    });
    if (!is_float(value.dtype)) return;
    for (Bounded& x : std::get<std::vector<Bounded>>(value.elements))
      x.sign_of_zero = Certainty::undetermined;
  }

 private:
  static constexpr unsigned kMasked = 1;
  static constexpr unsigned kNotANumber = 2;

  struct Specials {
    Dims dims;
    std::vector<unsigned> kinds;
  };

  static unsigned kind_of(const Bounded& x) {
    if (x.certainty != Certainty::specified) return 0;
    return x.value == -HUGE_VAL ? kMasked : std::isnan(x.value) ? kNotANumber : 0;
  }

  // Arithmetic gives up the sign of a zero, so an element that has kept it was only moved.
  static bool was_moved(const Bounded& x) { return x.sign_of_zero == Certainty::specified; }

  void remember_specials(const std::string& name, const ReferenceTensor& value) {
    const std::vector<Bounded>& elements = value.as<Bounded>();
    if (std::ranges::none_of(elements, kind_of)) return;
    Specials& specials = specials_[name] = {value.dims};
    std::ranges::transform(elements, std::back_inserter(specials.kinds), kind_of);
  }

  std::vector<unsigned> special_operands(const Step& step, const Dims& dims) const {
    std::vector<unsigned> any(element_count(dims));
    if (!operator_named(step.op).elementwise || step.runs_backward()) return any;
    for (const std::string& input : step.inputs) {
      const auto operand = specials_.find(input);
      if (operand == specials_.end()) continue;
      const Dims sources = broadcast_offsets(operand->second.dims, dims);
      for (size_t i = 0; i < any.size(); ++i) any[i] |= operand->second.kinds[sources[i]];
    }
    return any;
  }

  template <class Keep>
  void settle(const std::string& name, ReferenceTensor& value, Keep keep) {
    const auto step = std::ranges::find_if(
        plain_.steps, [&](const Step& each) { return std::ranges::count(each.outputs, name) > 0; });
    if (!is_float(value.dtype) || step == plain_.steps.end()) return;  // A gradient doubts its own.
    const bool reads_spelt = std::ranges::any_of(
        step->inputs, [&](const std::string& input) { return spelt_.contains(input); });
    const std::vector<unsigned> inherited = special_operands(*step, value.dims);
    auto& elements = std::get<std::vector<Bounded>>(value.elements);
    for (size_t i = 0; i < elements.size(); ++i) {
      Bounded& x = elements[i];
      if (std::isfinite(x.value) || x.certainty != Certainty::specified) continue;
      if (reads_spelt && std::isinf(x.value)) {
        spelt_.insert(name);
      } else if (!was_moved(x) && (inherited[i] & kind_of(x)) != 0) {
        keep(x);
      } else if (!was_moved(x)) {
        x.certainty = Certainty::undetermined;
      }
    }
    remember_specials(name, value);
  }

  const Case& plain_;
  NameSet spelt_;
  std::map<std::string, Specials> specials_;  // Of the values that have a certain -inf or NaN.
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
  arithmetic.has_free_ties = the_case.fused->has_free_ties;
  const Case plain = unfused(the_case);
  Doubter doubt(plain);
  Expected expected =
      expect(plain, [&](const Step&, DType) { return arithmetic; }, std::ref(doubt));
  for (size_t i = 0; i < expected.size(); ++i)
    doubt.conclude(plain.observe[i], expected[i], arithmetic.reading);
  return expected;
}

}  // namespace tensorvet
