#include "models/node_run.hpp"

#include "case/cost.hpp"
#include "judge/referee/referee.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

// A kernel on cuda-host, which is the slowest, does this much in a case's time.
constexpr double kWorkInACase = 1e7;

// Sending a node and loading it take about as long as judging so many elements.
constexpr double kEffortOfACall = 1e4;
constexpr double kEffortOfASampledNode = 1 << 23;

// With a larger tensor, a right backend may well outgrow its memory.
constexpr double kMostElementsThatMustFit = 1 << 24;

}  // namespace

TimeAllowance::TimeAllowance(Backend& backend, double work) : backend_(backend) {
  backend.scale_time_limit(1 + work / kWorkInACase);
}

std::vector<Tensor> tensors_in(const Outcome& outcome) {
  std::vector<Tensor> tensors;
  for (const Value& value : outcome.values) {
    if (!std::holds_alternative<Tensor>(value)) return {};
    tensors.push_back(std::get<Tensor>(value));
  }
  return tensors;
}

Outcome run_unjudged(const Case& node, Backend& backend) {
  constexpr double kWorkOfAnUnknownNode = 3e8;
  const TimeAllowance allowance(backend, kWorkOfAnUnknownNode);
  return backend.run(node);
}

Backend& StandIn::backend() {
  if (!backend_) backend_ = make_();
  return *backend_;
}

NodeRun run_node(const Case& node, Backend& backend, int threads) {
  const Step& step = node.steps.front();
  const CaseTypes types(node, Knowledge::full);
  std::vector<TensorType> observed;
  for (const std::string& name : node.observe) observed.push_back(types.of(name));
  const Referee referee(node, backend);
  const Operator& op = operator_named(step.op);
  const InputTypes inputs = types.inputs_of(step);
  NodeRun run{.work = work_of(op, inputs, step.attributes, observed)};
  const Cost cost = forward_cost_of(node, types);
  run.effort = kEffortOfACall + std::min(cost.effort(), kEffortOfASampledNode);
  run.is_random = op.is_random != nullptr && op.is_random({inputs, step.attributes});
  const TimeAllowance allowance(backend, run.work);
  run.verdict = run_and_judge(backend, node, [&](const std::vector<Value>& values) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (!compare_type("", observed[i].dtype, observed[i].shape.extents(), values[i]))
        run.results.push_back(std::get<Tensor>(values[i]));
    }
    return referee.judge(values, threads);
  });
  if (run.verdict.failure && run.verdict.failure->signature == kOutOfMemory &&
      cost.largest > kMostElementsThatMustFit)
    return {.verdict = {.unsupported = "it is too large for --memory-limit"}};
  if (run.results.size() < observed.size() || run.verdict.has_a_defect())
    run.results = referee.results();
  return run;
}

}  // namespace tensorvet
