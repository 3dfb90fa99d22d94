#include "models/hidden_run.hpp"

#include <algorithm>
#include <cmath>

#include "case/cost.hpp"
#include "judge/judge.hpp"
#include "models/node_run.hpp"
#include "triage/cause.hpp"
#include "triage/reduce.hpp"

namespace tensorvet {
namespace {

constexpr int kBisectingEffort = 400;  // In runs.

// Halving finds a fault of a few nodes by loading a few times the model. A slight difference that
// takes longer is spread over many nodes, as rounding is, and no bound would decide it.
constexpr size_t kModelsLoadedForASlightDifference = 6;
constexpr size_t kNodesLoadedInAnyCase = 10'000;

// Loading a graph and optimising it takes about as long, for each node, as this much work.
constexpr double kWorkToLoadANode = 1e5;

constexpr double kWeightsLoadedInAnEffort = 8;

// Of the largest element. No rounding explains so much.
constexpr double kGrossShare = 0.05;

// Two thirds of the bits of the largest element must agree. Rounding seldom costs more, and a false
// suspicion costs only time.
std::optional<Failure> difference(const std::string& name, const Tensor& alone,
                                  const Tensor& hidden) {
  const Reals before = alone.reals();
  const Reals after = hidden.reals();
  double largest = 0;
  for (const double x : before)
    largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  const double allowed =
      is_float(alone.dtype())
          ? largest * std::pow(float_format(alone.dtype()).unit_roundoff(), 2.0 / 3)
          : 0;
  // A double holds too few of a 64-bit integer's bits.
  const std::vector<uint64_t> bits_before = alone.bits();
  const std::vector<uint64_t> bits_after = hidden.bits();
  std::optional<Failure> found;
  for (size_t i = 0; i < before.size(); ++i) {
    const bool are_close = before[i] == after[i] || std::abs(before[i] - after[i]) <= allowed ||
                           (std::isnan(before[i]) && std::isnan(after[i]));
    const bool agree = is_float(alone.dtype()) ? are_close : bits_before[i] == bits_after[i];
    const bool is_gross =
        !agree && !(std::abs(before[i] - after[i]) <= std::max(kGrossShare * largest, 4 * allowed));
    if (agree || (found && !is_gross)) continue;
    found = Failure{is_gross ? Kind::value : Kind::accuracy,
                    formatted("an element of {} is {}, and {} node by node", name,
                              element_text(alone.dtype(), bits_after[i]),
                              element_text(alone.dtype(), bits_before[i]))};
    if (is_gross) break;
  }
  return found;
}

}  // namespace

Case HiddenRuns::part_of(const NodeSet& nodes) const {
  Case part = run_.cut_out(nodes);
  part.property = property_;
  for (Step& step : part.steps) {
    for (const std::string& name : step.outputs) {
      const Tensor tensor = run_.values.contains(name) ? run_.values.at(name).tensor : Tensor();
      step.types.push_back({tensor.dtype(), tensor.dims()});
    }
  }
  return part;
}

Verdict HiddenRuns::compare(const NodeSet& nodes) const {
  const Case part = part_of(nodes);
  if (part.observe.empty()) return {};
  effort_ += effort_of(0, kWorkToLoadANode * static_cast<double>(nodes.size())) +
             static_cast<double>(input_elements(part)) / kWeightsLoadedInAnEffort;
  const TimeAllowance allowance(
      backend_, run_.work_in(nodes) + kWorkToLoadANode * static_cast<double>(nodes.size()));
  return run_and_judge(backend_, part, [&](const std::vector<Value>& results) {
    Verdict verdict;
    for (size_t i = 0; i < results.size() && !verdict.failure; ++i) {
      const std::string& name = part.observe[i];
      const Tensor& alone = run_.values.at(name).tensor;
      verdict.failure = compare_type(name, alone.dtype(), alone.dims(), results[i]);
      if (!verdict.failure) verdict.failure = difference(name, alone, std::get<Tensor>(results[i]));
    }
    return verdict;
  });
}

// Any subset can run, since what it lacks is fed from the run of single nodes. Stretches go from
// the end first, which finds the earliest place that differs.
NodeSet HiddenRuns::bisect(const NodeSet& nodes, Kind kind,
                           const std::function<bool()>& should_stop) const {
  std::map<Strings, size_t> positions;
  for (const size_t node : nodes) positions[run_.model.steps[node].outputs] = node;
  const auto nodes_of = [&](const Case& part) {
    NodeSet some;
    for (const Step& step : part.steps) some.push_back(positions.at(step.outputs));
    return some;
  };
  int effort = kBisectingEffort;
  size_t fewest = SIZE_MAX;
  size_t loaded = 0;
  const size_t most_loaded =
      kind == Kind::accuracy
          ? kModelsLoadedForASlightDifference * nodes.size() + kNodesLoadedInAnyCase
          : SIZE_MAX;
  CaseReducer reducer(part_of(nodes), [&](const Case& part) {
    if (effort-- <= 0 || loaded > most_loaded || should_stop()) return Trial::stop;
    // The maker of a sequence comes back for as long as its reader stays.
    if (part.steps.size() >= std::min(fewest, nodes.size())) return Trial::does_not;
    loaded += part.steps.size();
    const std::optional<Failure> failure = compare(nodes_of(part)).failure;
    if (!failure || !Cause{failure->kind}.covers({kind})) return Trial::does_not;
    fewest = part.steps.size();
    return Trial::still_fails;
  });
  const auto mend = [&](const Case& rest) { return part_of(nodes_of(rest)); };
  for (auto length = (std::ssize(nodes) + 1) / 2; reducer.drop_steps(length, mend) || length > 1;)
    length = (length + 1) / 2;
  return nodes_of(reducer.best());
}

}  // namespace tensorvet
