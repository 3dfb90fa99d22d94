#include "models/hidden_run.hpp"

#include <algorithm>
#include <cmath>

#include "harness/finding.hpp"
#include "harness/judge.hpp"
#include "models/node_run.hpp"

namespace tensorvet {
namespace {

constexpr int kBisectingEffort = 400;  // In runs.

// Loading a graph and optimising it takes about as long, for each node, as this much work.
constexpr double kWorkToLoadANode = 1e5;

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
  std::optional<Failure> found;
  for (size_t i = 0; i < before.size(); ++i) {
    const bool agree = before[i] == after[i] || std::abs(before[i] - after[i]) <= allowed ||
                       (std::isnan(before[i]) && std::isnan(after[i]));
    const bool is_gross =
        !agree && !(std::abs(before[i] - after[i]) <= std::max(kGrossShare * largest, 4 * allowed));
    if (agree || (found && !is_gross)) continue;
    found = Failure{
        is_gross ? Kind::value : Kind::accuracy,
        formatted("an element of {} is {:g}, and {:g} node by node", name, after[i], before[i])};
    if (is_gross) break;
  }
  return found;
}

}  // namespace

Case HiddenRuns::part_of(const NodeSet& nodes) const {
  Case part = cut_out(model_, nodes, values_);
  part.property = "graph_modes";
  for (const size_t node : nodes) {
    for (const std::string& name : model_.nodes[node].step.outputs) {
      if (name.empty()) continue;
      const Tensor& tensor = values_.at(name).tensor;
      part.seen.emplace(name, TensorType{tensor.dtype(), Shape(tensor.dims())});
    }
  }
  return part;
}

Verdict HiddenRuns::compare(const NodeSet& nodes) const {
  const Case part = part_of(nodes);
  double work = 0;
  for (const size_t node : nodes) work += work_[node] + kWorkToLoadANode;
  const TimeAllowance allowance(backend_, work);
  return run_and_judge(backend_, part, [&](const std::vector<Value>& results) {
    Verdict verdict;
    for (size_t i = 0; i < results.size() && !verdict.failure; ++i) {
      const std::string& name = part.observe[i];
      const Tensor& alone = values_.at(name).tensor;
      verdict.failure = compare_type(name, alone.dtype(), alone.dims(), results[i]);
      if (!verdict.failure) verdict.failure = difference(name, alone, std::get<Tensor>(results[i]));
    }
    return verdict;
  });
}

// Any subset can run, since what it lacks is fed from the run of single nodes. Stretches go from
// the end first, which finds the earliest place that differs.
NodeSet HiddenRuns::bisect(NodeSet nodes, Kind kind,
                           const std::function<bool()>& should_stop) const {
  int effort = kBisectingEffort;
  for (auto length = (std::ssize(nodes) + 1) / 2;;) {
    const size_t before = nodes.size();
    for (auto end = std::ssize(nodes); end > 0; end -= length) {
      NodeSet rest = nodes;
      rest.erase(rest.begin() + std::max<ptrdiff_t>(end - length, 0), rest.begin() + end);
      if (rest.empty()) continue;
      if (effort-- <= 0 || should_stop()) return nodes;
      const std::optional<Failure> failure = compare(rest).failure;
      if (failure && is_same_or_worse(*failure, kind, failure->signature)) nodes = std::move(rest);
    }
    if (length == 1 && nodes.size() == before) return nodes;
    length = (length + 1) / 2;
  }
}

}  // namespace tensorvet
