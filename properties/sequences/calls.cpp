#include "properties/sequences/calls.hpp"

#include <algorithm>
#include <ranges>

#include "case/bodies.hpp"
#include "case/expect.hpp"
#include "case/fused_kernel.hpp"
#include "case/sequence.hpp"
#include "ops/core/registry.hpp"
#include "properties/operators/operator_case.hpp"
#include "properties/registry.hpp"

namespace tensorvet {
namespace {

// Its first answer is what a call has given within a sequence. A check may go on to other runs.
class Recalled final : public Backend {
 public:
  Recalled(Backend& backend, std::vector<Value> values)
      : backend_(backend), values_(std::move(values)) {}

  const Capabilities& capabilities() const override { return backend_.capabilities(); }

  Outcome run(const Case& the_case) override {
    return values_.empty() ? backend_.run(the_case) : Outcome{std::exchange(values_, {})};
  }

 private:
  Backend& backend_;
  std::vector<Value> values_;
};

Verdict check_call(Case& call, Backend& backend) {
  const Step& step = call.steps.front();
  const Property property = step.body              ? fused_kernels()
                            : step.runs_backward() ? operator_gradients()
                                                   : operator_values();
  call.property = property.name;
  return property.check(call, backend);
}

bool has_a_defect(const Verdict& verdict) {
  return verdict.failure && verdict.failure->kind != Kind::convention;
}

// Whether steps that only move data lead from the input to the result.
bool is_a_view(const Case& call, std::string result, const std::string& input) {
  // Autograd copies a gradient before it adds to it.
  if (call.steps.front().runs_backward()) return true;
  const Case plain = inlined_forward(call);
  while (result != input) {
    const auto step = std::ranges::find_if(
        plain.steps, [&](const Step& it) { return std::ranges::count(it.outputs, result) > 0; });
    if (step == plain.steps.end()) return false;
    const Operator& op = operator_named(step->op);
    // Such as an Einsum that transposes.
    const bool is_a_lone_operand =
        op.body != nullptr && op.is_variadic() && step->inputs.size() == 1;
    if (op.moves == Moves::nothing && !is_a_lone_operand) return false;
    result = std::ranges::count(step->inputs, input) > 0 ? input : step->inputs.front();
  }
  return true;
}

std::optional<Failure> undue_sharing(const Case& call, const std::vector<Value>& values,
                                     const std::map<std::string, std::string>& shared) {
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string& name = call.observe[i];
    const auto* result = std::get_if<Tensor>(&values[i]);
    const Input* input = shared.contains(name) ? call.find_input(shared.at(name)) : nullptr;
    if (result == nullptr || input == nullptr || result->bits() == input->tensor.bits() ||
        is_a_view(call, name, input->name))
      continue;
    return Failure{Kind::memory,
                   formatted("{} lies in the memory of {}, so a write to either changes the other",
                             name, input->name),
                   "a result in the memory of an input"};
  }
  return std::nullopt;
}

class SequenceJudge {
 public:
  SequenceJudge(const Case& sequence, Backend& backend) : sequence_(sequence), backend_(backend) {
    for (size_t i = 0; i < sequence.steps.size(); ++i) calls_.push_back(call_in(sequence, i));
  }

  Verdict judge(const SequenceCheck& further) {
    std::vector<Value> given;
    Verdict verdict = run_and_judge(backend_, sequence_, [&](const std::vector<Value>& values) {
      return judge_values(given = values);
    });
    if (verdict.failure) return with_its_blame(std::move(verdict));
    if (verdict.unsupported) return verdict;
    for (const Case& call : calls_) {
      if (!verdict.failure)
        verdict.failure = undue_sharing(call, values_of(call, given), verdict.shared);
    }
    if (!verdict.failure && further) further(given, verdict);
    return verdict;
  }

 private:
  std::vector<Value> values_of(const Case& call, const std::vector<Value>& all) const {
    std::vector<Value> own;
    own.reserve(call.observe.size());
    for (const std::string& name : call.observe)
      own.push_back(all[std::ranges::find(sequence_.observe, name) - sequence_.observe.begin()]);
    return own;
  }

  // The last call first, since a history ends in the one that it is about.
  Verdict judge_values(const std::vector<Value>& values) {
    Verdict whole{.vacuous = true, .is_all_coarse = true};
    for (Case& call : std::views::reverse(calls_)) {
      Recalled recalled(backend_, values_of(call, values));
      Verdict verdict = check_call(call, recalled);
      if (has_a_defect(verdict)) wrong_ = &call;
      if (has_a_defect(verdict) || verdict.unsupported) return verdict;
      whole.judged_elements += verdict.judged_elements;
      whole.undetermined_elements += verdict.undetermined_elements + (verdict.failure ? 1 : 0);
      whole.margin += verdict.margin;
      whole.is_all_coarse = whole.is_all_coarse && (verdict.is_all_coarse || verdict.vacuous);
      whole.vacuous = whole.vacuous && verdict.vacuous;
      whole.is_loose = whole.vacuous && (whole.is_loose || verdict.is_loose);
    }
    return whole;
  }

  // A call that is wrong by itself is its operator's finding, and so is a convention.
  Verdict with_its_blame(Verdict verdict) {
    if (!has_a_defect(verdict)) return {.undetermined_elements = 1, .vacuous = true};
    for (Case& call : calls_) {
      if (wrong_ != nullptr && wrong_ != &call) continue;
      const std::optional<Failure> alone = check_call(call, backend_).failure;
      if (!alone || alone->kind == Kind::convention) continue;
      return {.vacuous = true,
              .wrong_alone = WrongAlone{call.steps.front().op, verdict.failure.value_or(*alone),
                                        std::make_shared<Case>(call)}};
    }
    return verdict;
  }

  const Case& sequence_;
  Backend& backend_;
  std::vector<Case> calls_;
  const Case* wrong_ = nullptr;  // Unless the backend's fault does not say.
};

}  // namespace

DrawnCall draw_call(Choices& choices, const Domain& domain) {
  if (!domain.kernel) {
    auto [the_case, any_values, limits] = draw_operator_case(choices, domain);
    return {std::move(the_case), std::move(any_values)};
  }
  DrawnCall call{fused_kernels().draw(choices, domain)};
  if (domain.scale == Scale::outline) return call;
  const std::vector<Input> examples =
      domain.kernel->examples(call.the_case.steps.front().body->fixed_symbols());
  for (Input& input : call.the_case.inputs) {
    input.tensor = input.tensor.plain();
    call.may_change.push_back(std::ranges::count(examples, input.name, &Input::name) == 0);
  }
  return call;
}

Verdict judge_calls(const Case& sequence, Backend& backend, const SequenceCheck& further) {
  if (!sequence.is_a_sequence) fail("{} needs a case that is a sequence", sequence.property);
  return SequenceJudge(sequence, backend).judge(further);
}

}  // namespace tensorvet
