#include "state/optimizers/rule_operator.hpp"

#include <algorithm>

#include "state/optimizers/estimate.hpp"
#include "state/optimizers/rules.hpp"

namespace tensorvet {
namespace {

constexpr size_t kFirstSlot = 2;

// These are about an updater, and not about the arithmetic of one step.
constexpr std::array<std::string_view, 3> kSettingsOfAnUpdater{"lazy", "master_weights", "seed"};

std::vector<AttributeSpec> rule_attributes() {
  std::vector<AttributeSpec> specs{{"variant", AttributeType::string, "torch"},
                                   {"step", AttributeType::integer, int64_t{1}}};
  for (const OptimizerDefinition& definition : all_optimizers()) {
    for (const auto& [name, value] : definition.defaults) {
      if (std::ranges::count(kSettingsOfAnUpdater, name) > 0) continue;
      if (std::ranges::count(specs, name, &AttributeSpec::name) == 0)
        specs.push_back({name, type_of(value)});
    }
  }
  return specs;
}

Optimizer optimizer_named_by(Attributes attributes) {
  attributes.erase("step");
  return Optimizer(attributes);
}

std::vector<TensorType> infer_rule(const Inference& in) {
  const Optimizer optimizer = optimizer_named_by(in.attributes);
  integer_at_least(in.attributes, "step", 1);
  if (optimizer.rule == Rule::sgld) fail("sgld adds noise, which no kernel is given");
  if (in.inputs.size() != kFirstSlot + optimizer.slots.size()) {
    fail("{} with these settings takes a weight, a gradient and {}", name_of(optimizer.rule),
         optimizer.slots.empty() ? "no state" : joined(optimizer.slots));
  }
  for (size_t i = 1; i < in.inputs.size(); ++i)
    require_shape(i == 1 ? "the gradient" : optimizer.slots[i - kFirstSlot], in[i].shape,
                  in[0].shape);
  return {in.inputs.size() - 1, {in[0].dtype, in[0].shape}};
}

void evaluate_rule(const Evaluation& call) {
  const Optimizer optimizer = optimizer_named_by(call.attributes);
  // The estimate covers other formulas itself, and is no one evaluation.
  Arithmetic declared = call.arithmetic;
  declared.regrouped = false;
  declared.noise = 0;
  const EstimateMath math(call[0].dtype, declared, optimizer.setting_format());
  std::vector<ParameterElement<Estimate>> elements(element_count(call[0].dims));
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    const std::vector<Bounded> values = call.loaded(input);
    for (size_t i = 0; i < values.size(); ++i) {
      auto& it = elements[i];
      (input == 0   ? it.weight
       : input == 1 ? it.gradient
                    : it.state[input - kFirstSlot]) = Estimate::of(values[i]);
    }
  }
  Rules(math, optimizer, {optimizer.lr, optimizer.wd, call.attributes.integer("step")})
      .apply(elements);
  for (size_t output = 0; output < call.outputs.size(); ++output) {
    std::vector<Bounded> results;
    results.reserve(elements.size());
    for (const auto& it : elements)
      results.push_back(math.result(output == 0 ? it.weight : it.state[output - 1]));
    call.outputs[output].elements = std::move(results);
  }
}

}  // namespace

const Operator& rule_operator() {
  using enum Operand::Arity;
  constexpr Operand::Role kData = Operand::Role::data;
  static const Operator kOperator{.name = "UpdateRule",
                                  .dtypes = kFloats,
                                  .operands = {{"weight"},
                                               {"gradient"},
                                               {"state", kData, optional},
                                               {"second_state", kData, optional},
                                               {"third_state", kData, optional}},
                                  .attributes = rule_attributes(),
                                  .infer = infer_rule,
                                  .evaluate = evaluate_rule,
                                  .cost_of_an_element = 8};
  return kOperator;
}

}  // namespace tensorvet
