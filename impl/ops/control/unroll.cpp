#include "ops/control/unroll.hpp"

#include <algorithm>
#include <memory>
#include <ranges>
#include <set>

#include "base/error.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMaxUnrolledSteps = 100'000;

std::vector<const Graph*> graphs_of(const Step& step) {
  std::vector<const Graph*> graphs;
  for (const auto& [name, value] : step.attributes) {
    if (const auto* graph = std::get_if<Subgraph>(&value); graph != nullptr && *graph)
      graphs.push_back(graph->get());
  }
  return graphs;
}

}  // namespace

bool is_control_step(std::string_view op) { return std::ranges::count(control_steps(), op) > 0; }

Strings reads_of(const Step& step) {
  Strings names = step.inputs;
  for (const Graph* graph : graphs_of(step)) {
    std::set<std::string> known(names.begin(), names.end());
    for (const Graph::Parameter& input : graph->inputs) known.insert(input.name);
    for (const Input& constant : graph->constants) known.insert(constant.name);
    for (const auto& [name, number] : graph->numbers) known.insert(name);
    for (const Graph::Symbol& symbol : graph->symbols) known.insert(symbol.name);
    const auto read = [&](const Strings& some) {
      std::ranges::copy_if(some, std::back_inserter(names), [&](const std::string& it) {
        return !it.empty() && known.insert(it).second;
      });
    };
    for (const Step& inner : graph->steps) {
      read(reads_of(inner));
      known.insert(inner.outputs.begin(), inner.outputs.end());
    }
    read(graph->outputs);
  }
  return names;
}

void for_each_step_within(std::span<const Step> steps,
                          const std::function<void(const Step&)>& visit) {
  for (const Step& step : steps) {
    visit(step);
    for (const Graph* graph : graphs_of(step)) for_each_step_within(graph->steps, visit);
  }
}

const std::string& Held::tensor() const {
  if (!is_a_tensor()) fail("takes a tensor, not {}", is_optional ? "an optional" : "a sequence");
  return tensors.front();
}

bool Unroller::is_needed_by(const Step& step) const {
  return is_control_step(step.op) || std::ranges::any_of(step.inputs, [&](const std::string& name) {
           return !find(name).is_a_tensor();
         });
}

void Unroller::run(const Step& step) {
  if (!is_needed_by(step)) return runner_.run(step, &step);
  const std::vector<Held> results = results_of(step);
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    if (!results[i].is_a_tensor()) {
      scopes_.front()[step.outputs[i]] = results[i];
    } else if (!step.outputs[i].empty()) {
      runner_.run({"Identity", {}, results[i].tensors, {step.outputs[i]}}, nullptr);
    }
  }
}

Held Unroller::find(const std::string& name) const {
  for (const Scope& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.find(name); found != scope.end()) return found->second;
  }
  return {{name}};
}

std::vector<Held> Unroller::results_of(const Step& step) {
  Arguments arguments;
  for (const std::string& name : step.inputs)
    arguments.push_back(name.empty() ? std::nullopt : std::optional(find(name)));
  std::vector<Held> results;
  if (is_control_step(step.op)) {
    results = at_place(step.op, [&] { return run_control_step(*this, step, arguments); });
  } else if (step.op == "Identity" && step.inputs.size() == 1 &&
             !find(step.inputs[0]).is_a_tensor()) {
    results = {find(step.inputs[0])};
  } else {
    Step plain{step.op, step.attributes};
    for (const std::optional<Held>& each : arguments)
      plain.inputs.push_back(each ? at_place(step.op, [&] { return each->tensor(); }) : "");
    for (const std::string& name : step.outputs) {
      plain.outputs.push_back(name.empty() ? name : fresh_name(name));
      results.push_back({{plain.outputs.back()}});
    }
    runner_.run(plain, &step);
  }
  if (results.size() < step.outputs.size())
    fail("{} has {}, not {}", step.op, counted(results.size(), "output"), step.outputs.size());
  return results;
}

std::vector<Held> Unroller::call(const Graph& graph, const std::vector<Held>& arguments) {
  if (arguments.size() != graph.inputs.size())
    fail("its graph takes {}, not {}", counted(graph.inputs.size(), "input"), arguments.size());
  fresh_name("");  // An empty body counts against the limit too.
  Scope own;
  for (const Input& weight : graph.constants) {
    const auto [known, is_new] = constants_.try_emplace(&weight);
    if (is_new) known->second = constant(weight.tensor);
    own[weight.name] = {{known->second}};
  }
  for (size_t i = 0; i < arguments.size(); ++i) own[graph.inputs[i].name] = arguments[i];
  scopes_.push_back(std::move(own));
  const std::unique_ptr<std::vector<Scope>, void (*)(std::vector<Scope>*)> leave(
      &scopes_, [](std::vector<Scope>* all) { all->pop_back(); });
  for (const Step& step : graph.steps) {
    const std::vector<Held> results = results_of(step);
    for (size_t i = 0; i < step.outputs.size(); ++i) scopes_.back()[step.outputs[i]] = results[i];
  }
  std::vector<Held> results;
  for (const std::string& name : graph.outputs) results.push_back(find(name));
  return results;
}

std::string Unroller::fresh_name(const std::string& stem) {
  if (++names_ > kMaxUnrolledSteps)
    fail("it comes to more than the limit of {} steps", with_commas(kMaxUnrolledSteps));
  return formatted("{}#{}", stem, names_);
}

std::string Unroller::emit(std::string op, Strings inputs, Attributes attributes) {
  const Step step{std::move(op), std::move(attributes), std::move(inputs), {fresh_name("part")}};
  runner_.run(step, nullptr);
  return step.outputs.front();
}

std::string Unroller::constant(const Tensor& tensor) {
  const Input input{.name = fresh_name("constant"), .tensor = tensor, .constant = true};
  runner_.define(input);
  return input.name;
}

std::string Unroller::integers(const Dims& dims, const Dims& values) {
  return constant(Tensor::from_integers(DType::int64, dims, values));
}

}  // namespace tensorvet
