#include "case/expect.hpp"
#include "ops/core/registry.hpp"
#include "properties/operators/operator_case.hpp"
#include "properties/registry.hpp"

namespace tensorvet {
namespace {

Case draw_broken_case(Choices& choices, const Domain& domain) {
  Case the_case = draw_operator_case(choices, domain, {.budget = 200}).the_case;
  Step& step = the_case.steps.front();
  const Operator& op = operator_named(step.op);
  Arguments call{std::vector<std::optional<Tensor>>(step.inputs.size()), step.attributes};
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (const Input* input = the_case.find_input(step.inputs[i])) call.inputs[i] = input->tensor;
  }
  // From the end, where the operator's own rules are. The first breach fits every call.
  const std::vector<Breach> breaches = all_breaches(op);
  const bool is_own = !op.breaches.empty() && !choices.chance("breach of the signature", 40);
  for (size_t i =
           breaches.size() - choices.upto("breach", (is_own ? op.breaches : breaches).size() - 1);
       the_case.refusal.empty();) {
    const Breach& breach = breaches[--i];
    if (auto offence = breach.commit(call))
      the_case.refusal = {step.op, std::string(breach.rule), std::move(*offence)};
  }
  step.attributes = call.attributes;
  step.inputs.resize(call.inputs.size(), "surplus");
  the_case.inputs.clear();
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (const Tensor* tensor = call.input(i)) {
      the_case.inputs.push_back({step.inputs[i], *tensor});
    } else {
      step.inputs[i].clear();
    }
  }
  return the_case;
}

Verdict check_refusal(const Case& the_case, Backend& /*backend*/) {
  if (the_case.refusal.empty()) fail("operator_rejects needs the words of a \"refusal\"");
  try {
    expect(the_case);
  } catch (const Error& error) {
    for (const std::string& words : the_case.refusal) {
      if (std::string_view(error.what()).find(words) != std::string_view::npos) continue;
      return Verdict::failed(Kind::error,
                             formatted("the refusal lacks '{}': {}", words, error.what()),
                             signature_of(error.what()));
    }
    return {};
  }
  const std::string rule = joined(the_case.refusal);
  return Verdict::failed(Kind::value,
                         formatted("the reference accepts a case that breaks a rule: {}", rule),
                         signature_of(rule));
}

}  // namespace

Property operator_rejects() {
  return {
      .name = "operator_rejects",
      .claim = "a call that breaks one rule is refused, with the operator, the rule and the value",
      .subject = Subject::refusals,
      .draw = draw_broken_case,
      .check = check_refusal};
}

}  // namespace tensorvet
