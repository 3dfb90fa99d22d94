#include "models/small_finding.hpp"

#include <algorithm>

#include "case/expect.hpp"
#include "case/pieces.hpp"
#include "judge/diagnosis.hpp"
#include "triage/investigate.hpp"
#include "triage/reduce.hpp"

namespace tensorvet {
namespace {

constexpr int kReducingEffort = 400;  // In runs, of which one that costs a worker counts for more.
constexpr int kEffortOfALostWorker = 10;

bool has_empty_value(const Case& the_case) {
  const CaseTypes types(the_case, Knowledge::full);
  return std::ranges::any_of(the_case.steps, [&](const Step& step) {
    return types.of(step.outputs.front()).shape.element_count() == 0;
  });
}

Finding with_its_own_storage(Finding finding) {
  for (Input& input : finding.the_case.inputs) input.tensor = input.tensor.copy();
  Finding own(finding.the_case, finding.failure, finding.backend);
  own.remark = finding.remark;
  return own;
}

}  // namespace

std::optional<Finding> small_finding(const Finding& whole, const Oracle& oracle,
                                     const std::function<bool()>& should_stop) {
  const bool was_empty = has_empty_value(whole.the_case);
  Finding best = whole;
  int effort = kReducingEffort;
  CaseReducer reducer(whole.the_case, [&](Case candidate) {
    if (effort <= 0 || should_stop()) return Trial::stop;
    // An empty tensor could bring in another defect.
    if (has_empty_value(candidate) != was_empty) return Trial::does_not;
    // Only now, since most candidates are not valid and their views cost nothing.
    for (Input& input : candidate.inputs) input.tensor = input.tensor.plain();
    const Verdict verdict = oracle(candidate);
    effort -= verdict.failure && verdict.failure->cost_a_worker ? kEffortOfALostWorker : 1;
    if (!fails_alike(verdict.failure, best.failure)) return Trial::does_not;
    best = Finding::of(std::move(candidate), verdict, whole.backend);
    return Trial::still_fails;
  });

  try {
    if (const Case compact = with_compact_table(whole.the_case);
        !identical(compact, whole.the_case))
      reducer.attempt([&] { return Case(compact); });
    reducer.cut_axes();
    reducer.round_values();
    reducer.cut_axes();
    best = with_its_own_storage(std::move(best));
    best.repeats = always_repeats(oracle, best.the_case, best.failure);
    diagnose_narrowing(best.the_case, oracle.backend, best.failure);
    return best.failure.kind == Kind::convention ? best : confirmed(best, whole, oracle);
  } catch (const WorkerLost&) {
    throw;
  } catch (const Error&) {
    // The oracle takes a node whole, which may be beyond the reference's limits.
    return with_its_own_storage(std::move(best));
  } catch (const Interrupted&) {
    return with_its_own_storage(std::move(best));
  }
}

}  // namespace tensorvet
