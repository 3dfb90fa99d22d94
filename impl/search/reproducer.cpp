#include "search/reproducer.hpp"

#include <algorithm>
#include <cmath>

#include "case/cost.hpp"
#include "case/sequence.hpp"
#include "case/state_step.hpp"
#include "judge/fused.hpp"
#include "judge/referee/referee.hpp"

namespace tensorvet {
namespace {

// Of a larger result, a reproducer checks one block.
constexpr int64_t kMostElementsCheckedWhole = 1 << 22;

Claim::Output claimed_output(const std::string& name, const ReferenceTensor& reference, Kind kind) {
  const Certainty loosest_held =
      kind == Kind::convention ? Certainty::conventional : Certainty::specified;
  std::vector<double> middles;
  std::vector<double> bounds;
  bool is_exact = true;
  for (const Bounded& element : reference.reals()) {
    // An integer is compared as one, however large.
    const double radius =
        is_float(reference.dtype) || std::abs(element.value) < 0x1p53 ? element.radius : 0;
    middles.push_back(element.value);
    bounds.push_back(element.certainty <= loosest_held ? radius : INFINITY);
    is_exact = is_exact && (radius == 0 || !is_float(reference.dtype));
  }
  const auto spelt = [&](const std::vector<double>& values) {
    return Tensor::from_reals(DType::float64, reference.dims, values);
  };
  return {name, reference.dtype, is_exact ? rounded(reference) : spelt(middles), spelt(bounds)};
}

// A property of state may run cases of its own, and it is one of those that shows the failure.
class Witness final : public Backend {
 public:
  explicit Witness(Backend& backend) : backend_(backend) {}

  const Capabilities& capabilities() const override { return backend_.capabilities(); }

  Outcome run(const Case& the_case) override {
    return runs_.emplace_back(the_case, backend_.run(the_case)).second;
  }

  // A named object's check runs it without interruptions, and then with them.
  const Case& second_case() const {
    if (runs_.size() < 2) throw Unsupported("it fails with no interruption");
    return runs_[1].first;
  }

  std::optional<std::pair<Case, std::string>> source_of(const Failure& failure) const {
    for (const auto& [the_case, outcome] : runs_) {
      for (size_t i = 0; i < outcome.values.size(); ++i) {
        const auto* tensor = std::get_if<Tensor>(&outcome.values[i]);
        if (tensor != nullptr && tensor->storage() == failure.actual)
          return {{the_case, the_case.observe[i]}};
      }
    }
    return std::nullopt;
  }

 private:
  Backend& backend_;
  std::vector<std::pair<Case, Outcome>> runs_;
};

Files reproducer_of_state(const Finding& finding, const Oracle& oracle) {
  Case shown = finding.the_case;
  Failure failure = finding.failure;
  Witness witness(oracle.backend);
  if (binding_of(shown) != nullptr) {
    oracle.check(shown, witness);
    return oracle.backend.reproducer(witness.second_case(), {failure});
  }
  if (failure.actual) {
    const std::optional<Failure> again = oracle.check(shown, witness).failure;
    if (auto source = again ? witness.source_of(*again) : std::nullopt) {
      failure = *again;
      std::tie(shown, failure.output) = std::move(*source);
    }
  }
  Claim claim{failure};
  if (failure.expected && std::ranges::count(shown.observe, failure.output) > 0)
    claim.outputs.push_back(claimed_output(failure.output, *failure.expected, failure.kind));
  return oracle.backend.reproducer(shown, claim);
}

Claim::Output settled_output(const Failure& failure) {
  Claim::Output output = claimed_output(failure.output, *failure.expected, failure.kind);
  if (failure.others) output.others = *failure.others;
  output.origin = failure.origin;
  return output;
}

// Of one call.
void add_outputs(const Case& the_case, const Backend& backend, Claim& claim) {
  const Failure& failure = claim.failure;
  const auto regroup = [&](Arithmetic& it) { it.regrouped = the_case.steps.size() > 1; };
  Expected expected;
  Origins origins;
  if (the_case.is_giant || input_elements(the_case) > kMostElementsCheckedWhole ||
      cost_of(the_case).largest > kMostElementsCheckedWhole) {
    std::tie(expected, origins) = Referee(the_case, backend).last_blocks();
  } else {
    expected = the_case.has_a_body() ? expect_fused(the_case, backend)
                                     : expect(the_case, declared_by(backend, regroup));
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    if (failure.expected && failure.output == the_case.observe[i]) {
      claim.outputs.push_back(settled_output(failure));
    } else {
      claim.outputs.push_back(claimed_output(the_case.observe[i], expected[i], failure.kind));
      if (!origins.empty()) claim.outputs.back().origin = origins[i];
    }
  }
}

Files reproducer_of(const Finding& finding, const Oracle& oracle) {
  const Case& the_case = finding.the_case;
  const Failure& failure = finding.failure;
  const Backend& backend = oracle.backend;
  if (finding.cause.signature == kAftermath) throw Unsupported("no one case shows it");
  if (std::ranges::any_of(the_case.steps, is_state_step, &Step::op))
    return reproducer_of_state(finding, oracle);
  Claim claim{failure};
  if (failure.expected && (!failure.origin.empty() || failure.is_of_typical_error())) {
    claim.outputs = {settled_output(failure)};
  } else if (the_case.is_a_sequence) {
    for (size_t i = 0; i < the_case.steps.size(); ++i)
      add_outputs(call_in(the_case, i), backend, claim);
  } else {
    add_outputs(the_case, backend, claim);
  }
  return oracle.backend.reproducer(the_case, claim);
}

}  // namespace

void add_reproducer(Finding& finding, const Oracle& oracle) {
  try {
    finding.reproducer = reproducer_of(finding, oracle);
  } catch (const Unsupported& reason) {
    finding.why_no_reproducer = reason.what();
  }
}

}  // namespace tensorvet
