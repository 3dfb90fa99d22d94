#include "state/mxnet/executor/executor.hpp"

#include <algorithm>
#include <array>

#include "base/random.hpp"
#include "state/mxnet/executor/debug_text.hpp"
#include "state/mxnet/executor/reshape_arrays.hpp"

namespace tensorvet {
namespace {

// A callback or a hook could otherwise start a pass in the memory of the one that called it.
class RunningPass {
 public:
  explicit RunningPass(Workspace& workspace) : workspace_(workspace) {
    if (std::exchange(workspace.is_running, true))
      fail("the executor, or one that shares its memory, is running");
  }

  RunningPass(const RunningPass&) = delete;
  RunningPass& operator=(const RunningPass&) = delete;
  ~RunningPass() { workspace_.is_running = false; }

 private:
  Workspace& workspace_;
};

// Checked and converted first, so that either all of them happen or none does.
class PendingWrites {
 public:
  void add(const NamedArrays& sources, const NameIndex& names, std::span<const BoundArray> targets,
           bool allows_extra) {
    for (const auto& [name, source] : sources) {
      if (allows_extra && !names.has(name)) continue;
      const DeviceArray& target = targets[names.only(name)].array;
      writes_.emplace_back(target,
                           at_place("'" + name + "'", [&] { return target.converted(source); }));
    }
  }

  void commit() const {
    for (const auto& [target, tensor] : writes_) target.write(tensor);
  }

 private:
  std::vector<std::pair<DeviceArray, Tensor>> writes_;
};

template <class Member>
auto by_unique_name(const SymbolGraph& graph, const ValueIds& ids,
                    std::span<const BoundArray> arrays, Member BoundArray::* member) {
  std::map<std::string, Member> named;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (!named.emplace(graph.name_of(ids[i]), arrays[i].*member).second)
      fail("more than one variable is called '{}'", graph.name_of(ids[i]));
  }
  return named;
}

}  // namespace

struct Executor::State {
  BoundGraph bound;
  BindOptions options;
  std::shared_ptr<Workspace> workspace;
  NameIndex argument_names{*bound.graph, bound.graph->arguments, "argument"};
  NameIndex state_names{*bound.graph, bound.graph->auxiliary_states, "auxiliary state"};
  Random random{options.seed};
  MonitorSettings monitor;
  std::array<std::unique_ptr<LoadedProgram>, 2> programs;  // For inference, and for training.
  const LoadedProgram* current = nullptr;

  // What the last forward pass left, if it ended.
  uint64_t pass = 0;
  std::vector<uint64_t> versions;

  std::span<const BoundArray> states() const {
    return std::span(bound.variables).subspan(bound.graph->arguments.size());
  }

  // Most executors run in one mode, so the other is compiled when it is first asked for.
  const LoadedProgram& program_for(bool is_training) {
    std::unique_ptr<LoadedProgram>& program = programs[is_training ? 1 : 0];
    if (!program)
      program =
          std::make_unique<LoadedProgram>(bound, is_training, options.plans_memory, *workspace);
    return *program;
  }

  void require_forward_values() const {
    if (pass == 0) fail("backward needs a forward pass first");
    if (pass != workspace->forward_passes)
      fail("backward needs a new forward pass: an executor that shares its memory has run since");
    for (size_t i = 0; i < versions.size(); ++i) {
      if (bound.variables[i].array.version() == versions[i]) continue;
      fail("backward needs a new forward pass: '{}' has been written since",
           bound.graph->name_of(bound.graph->arguments[i]));
    }
  }
};

Executor::Executor(std::shared_ptr<const SymbolGraph> graph, std::vector<BoundArray> arrays,
                   const BindOptions& options, std::shared_ptr<Workspace> workspace)
    : state_(new State{{std::move(graph), std::move(arrays), options.context, options.group2ctx},
                       options,
                       std::move(workspace)}) {
  const auto has_gradient_array = [](const BoundArray& each) { return each.gradient.has_value(); };
  state_->current =
      &state_->program_for(std::ranges::any_of(state_->bound.variables, has_gradient_array));
}

Executor::State& Executor::state() const {
  if (!state_) fail("the executor has been disposed of");
  return *state_;
}

const std::vector<DeviceArray>& Executor::forward(bool is_training, const NamedArrays& inputs) {
  State& self = state();
  const std::shared_ptr<State> alive = state_;  // A callback may dispose of it.
  const RunningPass running(*self.workspace);
  PendingWrites writes;
  writes.add(inputs, self.argument_names, self.bound.variables, false);
  self.current = &self.program_for(is_training);
  writes.commit();
  self.versions.clear();
  for (size_t i = 0; i < self.bound.graph->arguments.size(); ++i)
    self.versions.push_back(self.bound.variables[i].array.version());
  self.pass = 0;
  ++self.workspace->forward_passes;
  self.current->forward(self.random.next(), MonitorSettings(self.monitor));
  self.pass = self.workspace->forward_passes;
  return outputs();
}

void Executor::backward(const std::vector<Array>& heads) {
  State& self = state();
  const std::shared_ptr<State> alive = state_;
  const RunningPass running(*self.workspace);
  self.require_forward_values();
  const std::vector<DeviceArray>& results = self.bound.outputs;
  if (!heads.empty() && heads.size() != results.size())
    fail("backward takes no head gradient or {}, not {}", results.size(), heads.size());
  std::map<size_t, Tensor> converted;
  for (const size_t i : self.current->needed_heads()) {
    const std::string place = formatted("the head gradient of '{}'",
                                        self.bound.graph->name_of(self.bound.graph->heads[i]));
    if (heads.empty() || std::holds_alternative<NoArray>(heads[i]))
      fail("backward needs {}", place);
    converted.emplace(i, at_place(place, [&] { return results[i].converted(heads[i]); }));
  }
  self.current->backward(converted, MonitorSettings(self.monitor));
}

const std::vector<DeviceArray>& Executor::outputs() const { return state().bound.outputs; }

const std::vector<BoundArray>& Executor::arrays() const { return state().bound.variables; }

ArrayDict Executor::arg_dict() const {
  const SymbolGraph& graph = *state().bound.graph;
  return by_unique_name(graph, graph.arguments, arrays(), &BoundArray::array);
}

GradientDict Executor::grad_dict() const {
  const SymbolGraph& graph = *state().bound.graph;
  return by_unique_name(graph, graph.arguments, arrays(), &BoundArray::gradient);
}

ArrayDict Executor::aux_dict() const {
  const SymbolGraph& graph = *state().bound.graph;
  return by_unique_name(graph, graph.auxiliary_states, state().states(), &BoundArray::array);
}

void Executor::copy_params_from(const NamedArrays& arguments, const NamedArrays& auxiliary_states,
                                bool allow_extra_params) {
  PendingWrites writes;
  writes.add(arguments, state().argument_names, arrays(), allow_extra_params);
  writes.add(auxiliary_states, state().state_names, state().states(), allow_extra_params);
  writes.commit();
}

void Executor::set_monitor_callback(MonitorCallback callback, bool monitor_all) {
  state().monitor = {std::move(callback), monitor_all};
}

void Executor::reseed(uint64_t seed) { state().random = Random(seed); }

Executor Executor::reshape(const NamedShapes& shapes, ReshapeOptions options) const {
  const State& self = state();
  Executor reshaped(
      self.bound.graph,
      reshape_arrays(self.bound, shapes, options.partial_shaping, options.allow_up_sizing),
      self.options, self.workspace);
  reshaped.state_->monitor = self.monitor;
  reshaped.state_->random = self.random;
  return reshaped;
}

std::string Executor::debug_str() const {
  return debug_text(*state().bound.graph, *state().current);
}

int64_t Executor::planned_bytes() const { return state().current->plan().total_bytes(); }

std::vector<std::shared_ptr<Storage>> Executor::internal_memory() const {
  std::vector<std::shared_ptr<Storage>> blocks;
  for (const std::unique_ptr<LoadedProgram>& program : state().programs) {
    if (program) blocks.insert(blocks.end(), program->blocks().begin(), program->blocks().end());
  }
  return blocks;
}

}  // namespace tensorvet
