#include "properties/state/mxnet/experiment.hpp"

#include <algorithm>
#include <cmath>

#include "properties/state/round_trip.hpp"
#include "runner/interpreter.hpp"
#include "state/mxnet/symbol_steps.hpp"

namespace tensorvet {
namespace {

// It is no Error, so nothing on its way takes it for a refusal.
struct EndOfCheck {
  Verdict verdict;
};

bool is_among(std::span<const StateStep> steps, const Step& step) {
  return std::ranges::count(steps, step.op, &StateStep::name) > 0;
}

Tensor with_one_zero_and_nan(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return tensor;
  std::vector<double> values = tensor.reals();
  for (double& value : values) value = std::isnan(value) ? NAN : value + 0.0;
  return Tensor::from_reals(tensor.dtype(), tensor.dims(), values);
}

void end_if(std::optional<Failure> failure, const Value& actual, std::string_view but) {
  if (!failure) return;
  // Each way of doing it has defects of its own.
  if (failure->kind == Kind::state) failure->signature += but;
  if (const auto* tensor = std::get_if<Tensor>(&actual)) failure->actual = tensor->storage();
  end_with(std::move(*failure));
}

}  // namespace

CaseSymbols::CaseSymbols(const Case& the_case) : values_{{"", LeftOff{}}} {
  for (const Input& input : the_case.inputs) hold(input);
  for (const Step& step : the_case.steps) {
    if (!is_state_step(step.op) || step.outputs.empty())
      fail("{} has no place in a case of {}", step.op, the_case.property);
    if (!is_among(tensorvet::executor_steps(), step)) {
      add(step);
      continue;
    }
    if (step.inputs.empty()) fail("{} has too few inputs", step.op);
    executor_steps.push_back(step);
    for (const std::string& name : step.outputs) values_.emplace(name, Handle{});
  }
}

void CaseSymbols::add(const Step& step) {
  std::vector<Value> outputs =
      at_place(step.op, [&] { return run_state_step(step, inputs_of(step)); });
  for (size_t i = 0; i < outputs.size(); ++i)
    values_.insert_or_assign(step.outputs[i], std::move(outputs[i]));
  if (is_among(symbol_steps(), step)) steps.push_back(step);
}

std::vector<Value> CaseSymbols::inputs_of(const Step& step) const {
  std::vector<Value> inputs(step.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = values_.at(step.inputs[i]);
  return inputs;
}

Experiment::Experiment(const std::vector<Step>& steps, const Case& origin)
    : case_{.property = origin.property, .steps = steps, .variant = origin.variant},
      next_step_(steps.size()) {
  for (const Input& input : origin.inputs) {
    const auto reads_it = [&](const Step& step) {
      return std::ranges::count(step.inputs, input.name) > 0;
    };
    if (std::ranges::any_of(steps, reads_it)) case_.inputs.push_back(input);
  }
  for (const Step& step : steps)
    case_.observe.insert(case_.observe.end(), step.outputs.begin(), step.outputs.end());
}

std::string Experiment::hold(const Array& array) {
  if (std::holds_alternative<NoArray>(array)) return "";
  case_.inputs.push_back({new_name(), dense_form(array).copy()});
  const StorageType type = storage_type_of(array);
  const std::string dense = case_.inputs.back().name;
  return type == StorageType::dense
             ? dense
             : add("ToSparse", {{"storage", std::string(name_of(type))}}, {dense})[0];
}

Strings Experiment::hold(const std::string& first, const std::vector<Array>& arrays) {
  Strings names{first};
  for (const Array& array : arrays) names.push_back(hold(array));
  return names;
}

Strings Experiment::add(std::string op, Attributes attributes, Strings inputs, size_t outputs) {
  Strings names(outputs);
  for (std::string& name : names) name = new_name();
  case_.observe.insert(case_.observe.end(), names.begin(), names.end());
  case_.steps.insert(case_.steps.begin() + static_cast<ptrdiff_t>(next_step_++),
                     {std::move(op), std::move(attributes), std::move(inputs), names});
  return names;
}

void Experiment::continue_after(const Step& step) {
  next_step_ =
      1 + (std::ranges::find(case_.steps, step.outputs, &Step::outputs) - case_.steps.begin());
}

void Experiment::run(Backend& backend) {
  Verdict verdict = run_and_judge(backend, case_, [&](const std::vector<Value>& values) {
    for (size_t i = 0; i < values.size(); ++i) values_.emplace(case_.observe[i], values[i]);
    return Verdict{};
  });
  if (verdict.failure || verdict.unsupported) throw EndOfCheck{std::move(verdict)};
}

std::vector<Value> Experiment::operator[](const Strings& names) const {
  std::vector<Value> values(names.size());
  for (size_t i = 0; i < names.size(); ++i) values[i] = values_.at(names[i]);
  return values;
}

FreshRun::Results FreshRun::on(Backend& backend, const Case& origin) const {
  Experiment trial(symbol_steps, origin);
  const std::string executor = trial.add("Bind", bind, trial.hold(symbol, arrays))[0];
  if (monitor_all) trial.add("Monitor", {{"monitor_all", *monitor_all ? 1 : 0}}, {executor});
  const Strings outputs = trial.add("Forward", forward, {executor}, graph->heads.size() + 1);
  Strings states = trial.add("Arrays", {}, {executor}, count_of_arrays(*graph));
  states.resize(arrays.size());
  states.erase(states.begin(), states.begin() + std::ssize(graph->arguments));
  Strings gradients;
  for (const std::vector<Array>& each : heads)
    gradients = trial.add("Backward", {}, trial.hold(executor, each), graph->arguments.size() + 1);
  trial.run(backend);
  return {trial[outputs], trial[gradients], trial[states]};
}

FreshRun fresh_run_of(const CaseSymbols& symbols, const Step& bind) {
  FreshRun run{.symbol_steps = symbols.steps,
               .symbol = bind.inputs.front(),
               .graph = std::make_shared<SymbolGraph>(symbols.symbol(bind.inputs.front())),
               .bind = bind.attributes};
  const std::vector<Value> inputs = symbols.inputs_of(bind);
  const StepCall call{bind, inputs};
  call.require_inputs(1 + run.graph->variables().size());
  for (size_t i = 1; i < inputs.size(); ++i) run.arrays.push_back(call.array(i));
  return run;
}

void require_repeatable_backward(const SymbolGraph& graph) {
  for (const GraphNode& node : graph.nodes) {
    if (node.layer().backward && node.layer().auxiliary > 0)
      fail("{} may write its states in backward, and so is for custom_op", node.source->title());
  }
}

Verdict first_failure_of(const std::function<void()>& property) {
  try {
    property();
    return {};
  } catch (EndOfCheck& end) {
    return std::move(end.verdict);
  }
}

Verdict allowing_for_rounding(Verdict verdict, const Backend& backend) {
  if (backend.capabilities().offers_every_step() || !verdict.failure) return verdict;
  Failure& failure = *verdict.failure;
  if (failure.kind != Kind::state || !failure.expected || !failure.actual) return verdict;
  const Tensor expected = rounded(*failure.expected);
  if (!is_float(expected.dtype())) return verdict;
  const std::vector<double> right = expected.reals();
  double scale = 1;
  for (const double value : right)
    scale = std::max(scale, std::isfinite(value) ? std::abs(value) : 0);
  const double slack = std::ldexp(scale, -3 * size_of(expected.dtype()));
  const auto is_near = [&](double a, double b) {
    return a == b || std::abs(a - b) <= slack || (std::isnan(a) && std::isnan(b));
  };
  if (!std::ranges::equal(
          right, expected.over(std::const_pointer_cast<Storage>(failure.actual)).reals(), is_near))
    return verdict;
  failure.kind = Kind::convention;
  failure.signature = "rounding";
  return verdict;
}

void end_with(Failure failure) { throw EndOfCheck{{.failure = std::move(failure)}}; }

void require_same(const std::string& name, const Value& expected, const Value& actual,
                  std::string_view but) {
  end_if(compare_exactly(name, expected, actual, but), actual, but);
}

void require_accepted(const std::string& name, const Value& value) {
  if (auto failure = expect_accepted(name, value)) end_with(std::move(*failure));
}

void require_refused(const std::string& name, const Value& value, std::string_view why) {
  if (!std::holds_alternative<Refusal>(value))
    end_with({Kind::state, formatted("{} should be refused: {}", name, why), "not refused"});
}

void require_equal(const std::string& name, const Tensor& expected, const Value& actual,
                   std::string_view but) {
  end_if(compare_exactly(name, with_one_zero_and_nan(expected),
                         with_one_zero_and_nan(dense_form(array_in(name, actual))), but),
         actual, but);
}

Array array_in(const std::string& name, const Value& value) {
  require_accepted(name, value);
  if (const auto* dense = std::get_if<Tensor>(&value)) return *dense;
  if (const auto* sparse = std::get_if<SparseTensor>(&value)) return *sparse;
  end_with({Kind::state, formatted("{} is no array", name), "kind of value"});
}

}  // namespace tensorvet
