#include "properties/tests/operators/answers.hpp"

#include "judge/judge.hpp"
#include "judge/referee/referee.hpp"

namespace tensorvet {
namespace {

class FixedAnswer final : public Backend {
 public:
  FixedAnswer(Value answer, const Arithmetic& declared)
      : answer_(std::move(answer)),
        capabilities_{.operators = {{"*", kAllDTypes, declared, {.opset = kNewestOpset}},
                                    {"com.microsoft.*", kCommonDTypes, declared}}} {
    capabilities_.gradients = capabilities_.operators;
  }

  const Capabilities& capabilities() const override { return capabilities_; }
  Outcome run(const Case& /*the_case*/) override { return {{answer_}}; }

 private:
  Value answer_;
  Capabilities capabilities_;
};

}  // namespace

Verdict verdict_on(const Case& the_case, const Value& answer, const Arithmetic& declared) {
  FixedAnswer backend(answer, declared);
  return judge_values(the_case, backend);
}

std::string judged(const Case& the_case, const Value& answer, const Arithmetic& declared) {
  const Verdict verdict = verdict_on(the_case, answer, declared);
  if (verdict.unsupported) return "unsupported: " + *verdict.unsupported;
  const std::optional<Failure>& failure = verdict.failure;
  return failure ? formatted("{}: {}", name_of(failure->kind), failure->summary) : "passed";
}

}  // namespace tensorvet
