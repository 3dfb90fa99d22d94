#include "properties/state/mxnet/executor_model.hpp"

#include <algorithm>
#include <set>

#include "properties/state/mxnet/experiment.hpp"
#include "state/mxnet/executor/reshape_arrays.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

constexpr std::string_view kFresh = "but a fresh bind gives";

// Executors share memory where these share a Storage.
struct ModelArray {
  Tensor tensor;
  StorageType storage = StorageType::dense;
};

struct ModelExecutor {
  FreshRun fresh;  // Without the arrays.
  std::vector<GradientRequest> requests;
  std::vector<ModelArray> arrays;
  std::map<size_t, ModelArray> gradients;
  std::vector<Value> outputs;            // Of its last forward pass.
  size_t family;                         // Shared with all that it was reshaped from or to.
  std::optional<FreshRun> last_forward;  // While a backward pass may follow it.
  bool is_disposed = false;
};

using ModelWrites = std::vector<std::pair<Tensor, Tensor>>;

// Throws, as the executor must, before anything has changed.
void plan_writes(const ModelExecutor& executor, const NamedArrays& sources, bool of_states,
                 bool allows_extra, ModelWrites& writes) {
  const SymbolGraph& graph = *executor.fresh.graph;
  const Strings names = graph.names_of(of_states ? graph.auxiliary_states : graph.arguments);
  for (const auto& [name, source] : sources) {
    const auto count = std::ranges::count(names, name);
    if (count == 0 && allows_extra) continue;
    if (count != 1) fail("{} called '{}'", counted(count, "array"), name);
    const size_t position = std::ranges::find(names, name) - names.begin();
    const Tensor& target =
        executor.arrays[position + (of_states ? graph.arguments.size() : 0)].tensor;
    const Tensor given = dense_form(source);
    if (given.dims() != target.dims()) fail("'{}' has another shape", name);
    writes.emplace_back(target,
                        compute_on_host("Cast", {given}, {{"to", onnx_code(target.dtype())}}));
  }
}

ModelArray reshaped_in_model(const ModelArray& old, const Dims& dims, bool is_named,
                             ReshapeOptions options) {
  const Tensor& from = old.tensor;
  const bool fits = element_count(dims) <= from.whole_storage().size();
  if (dims != from.dims() && !is_named && !options.partial_shaping)
    fail("an array that is not named changes shape");
  if (!fits && !options.allow_up_sizing) fail("an array outgrows its memory");
  if (old.storage != StorageType::dense) require_sparse_shape(old.storage, dims);
  const bool keeps_rank = dims.size() == from.dims().size();
  const bool keeps_rows = !keeps_rank || dims.empty() ||
                          std::equal(dims.begin() + 1, dims.end(), from.dims().begin() + 1);
  if (fits && (is_named || keeps_rows))
    return {Tensor(from.dtype(), dims, row_major_strides(dims), 0, from.storage()), old.storage};
  std::vector<uint64_t> elements(element_count(dims));
  for (int64_t i = 0; keeps_rank && i < std::ssize(elements); ++i) {
    const Dims index = unravel(i, dims);
    int64_t position = 0;
    for (size_t axis = 0; axis < dims.size(); ++axis)
      position += index[axis] * from.strides()[axis];
    if (std::ranges::equal(index, from.dims(), std::less())) elements[i] = from.bits_at(position);
  }
  return {Tensor::from_bits(from.dtype(), dims, elements), old.storage};
}

class ExecutorModel {
 public:
  ExecutorModel(const Case& the_case, Backend& backend)
      : case_(the_case), backend_(backend), symbols_(the_case) {}

  void check() {
    Experiment trial = observe_everything();
    trial.run(backend_);
    for (size_t i = 0; i < symbols_.executor_steps.size(); ++i) {
      const Step& step = symbols_.executor_steps[i];
      const std::vector<Value> results = trial[step.outputs];
      place_ = formatted("{} = {}", step.outputs.front(), step.op);
      try {
        follow(step, results);
        require_accepted(place_, results.front());
      } catch (const WorkerLost&) {
        throw;
      } catch (const Error& reason) {
        require_refused(place_, results.front(), reason.what());
      }
      for (const auto& [name, outputs] : looks_[i].arrays) compare_arrays(name, trial[outputs]);
      bool reuses_memory = false;
      for (const auto& [other, answer] : looks_[i].sharing)
        reuses_memory = compare_sharing(step.outputs[0], other, trial[answer]) || reuses_memory;
      if (std::exchange(owes_reuse_, false) && !reuses_memory)
        end_with({Kind::memory, step.outputs[0] + " should reuse internal memory", "not reused"});
    }
  }

 private:
  struct Look {
    std::map<std::string, Strings> arrays;
    std::map<std::string, std::string> sharing;  // Of a new executor with each earlier one.
  };

  Experiment observe_everything() {
    Experiment trial(case_.steps, case_);
    std::map<std::string, size_t> counts;  // Of each executor's arrays.
    const Capabilities& offered = backend_.capabilities();
    std::set<std::string> out_of_bounds;  // An outside backend gets no use after a Dispose.
    for (const Step& step : symbols_.executor_steps) {
      Look& look = looks_.emplace_back();
      trial.continue_after(step);
      if (step.op != "Bind" && !counts.contains(step.inputs[0]))
        fail("{} must take the output of a Bind or a ReshapeExecutor", step.op);
      if (step.op == "Bind") require_repeatable_backward(*fresh_run_of(symbols_, step).graph);
      if (step.op == "Bind" || step.op == "ReshapeExecutor") {
        for (const auto& [other, count] : counts) {
          if (offered.offers("SharedMemory") && !out_of_bounds.contains(other))
            look.sharing[other] = trial.add("SharedMemory", {}, {step.outputs[0], other})[0];
        }
        counts[step.outputs[0]] = step.op == "Bind"
                                      ? count_of_arrays(*fresh_run_of(symbols_, step).graph)
                                      : counts[step.inputs[0]];
      } else if (step.op == "Arrays" || step.op == "SharedMemory") {
        fail("executor_sequences makes its own {} steps", step.op);
      }
      if (step.op == "Dispose" && !offered.offers_every_step())
        out_of_bounds.insert(step.inputs[0]);
      for (const auto& [name, count] : counts) {
        if (!out_of_bounds.contains(name))
          look.arrays[name] = trial.add("Arrays", {}, {name}, count);
      }
    }
    return trial;
  }

  // An Error means that the step must be refused.
  void follow(const Step& step, const std::vector<Value>& results) {
    if (step.op == "Bind") return bind(step);
    const auto found = executors_.find(step.inputs[0]);
    if (found == executors_.end()) fail("its executor was never made");
    ModelExecutor& executor = found->second;
    const std::vector<Value> inputs = symbols_.inputs_of(step);
    const StepCall call{step, inputs};
    if (step.op == "Dispose") {
      executor.is_disposed = true;
    } else if (executor.is_disposed) {
      fail("its executor has been disposed of");
    } else if (step.op == "Monitor") {
      executor.fresh.monitor_all = flag_of(step, "monitor_all");
    } else if (step.op == "CopyParams") {
      const NamedArrays given = named_arrays_of(call);
      ModelWrites writes;
      plan_writes(executor, with_prefix(given, "arg:"), false, flag_of(step, "allow_extra_params"),
                  writes);
      plan_writes(executor, with_prefix(given, "aux:"), true, flag_of(step, "allow_extra_params"),
                  writes);
      commit(writes);
    } else if (step.op == "Forward") {
      forward(executor, call, results);
    } else if (step.op == "Backward") {
      backward(executor, call, results);
    } else {
      reshape(executor, step);
    }
  }

  void bind(const Step& step) {
    ModelExecutor executor{.fresh = fresh_run_of(symbols_, step), .family = executors_.size()};
    executor.requests = requests_of(step, executor.fresh.graph->arguments.size());
    for (const Array& array : executor.fresh.arrays)
      executor.arrays.push_back({dense_form(array).copy(), storage_type_of(array)});
    Strings requests;
    for (size_t i = 0; i < executor.requests.size(); ++i) {
      const Tensor& array = executor.arrays[i].tensor;
      const bool has_array = executor.requests[i] != GradientRequest::null;
      requests.emplace_back(has_array ? "write" : "null");
      if (has_array) executor.gradients.emplace(i, Tensor(array.dtype(), array.dims()));
    }
    executor.fresh.bind.erase("simple");
    executor.fresh.bind.erase("infer");
    if (backend_.capabilities().allows("Bind", "planned", 0)) executor.fresh.bind.set("planned", 0);
    if (!requests.empty()) executor.fresh.bind.set("grad_req", requests);
    executors_.emplace(step.outputs[0], std::move(executor));
  }

  // A backward pass would read the arguments again, so none may follow a write to them.
  void commit(const ModelWrites& writes) {
    for (const auto& [target, source] : writes) {
      target.assign(source);
      for (auto& [name, executor] : executors_) {
        for (size_t i = 0; i < executor.requests.size(); ++i) {
          if (executor.arrays[i].tensor.storage() == target.storage())
            executor.last_forward.reset();
        }
      }
    }
  }

  static FreshRun as_it_stands(const ModelExecutor& executor) {
    FreshRun run = executor.fresh;
    run.arrays.clear();
    for (const auto& [tensor, storage] : executor.arrays)
      run.arrays.push_back(stored_as(storage, tensor.copy()));
    return run;
  }

  static void pass_on_refusal(const Value& value) {
    if (const auto* refusal = std::get_if<Refusal>(&value))
      fail("a fresh bind says: {}", refusal->message);
  }

  void compare_events(const std::vector<Value>& expected, const std::vector<Value>& results) const {
    if (results.size() == expected.size())
      require_same("the monitor's log of " + place_, expected.back(), results.back(), kFresh);
  }

  void forward(ModelExecutor& executor, const StepCall& call, const std::vector<Value>& results) {
    ModelWrites writes;
    plan_writes(executor, named_arrays_of(call), false, false, writes);
    commit(writes);
    FreshRun run = as_it_stands(executor);
    run.forward = call.step.attributes;
    run.forward.erase("names");
    const FreshRun::Results expected = run.on(backend_, case_);
    pass_on_refusal(expected.outputs.front());
    require_accepted(place_, results.front());
    executor.outputs.assign(expected.outputs.begin(), expected.outputs.end() - 1);
    for (size_t i = 0; i < std::min(executor.outputs.size(), results.size()); ++i)
      require_same(call.step.outputs[i], executor.outputs[i], results[i], kFresh);
    compare_events(expected.outputs, results);
    for (size_t i = 0; i < expected.states.size(); ++i)
      executor.arrays[executor.requests.size() + i].tensor.assign(
          dense_form(array_in("a state", expected.states[i])));
    for (auto& [name, other] : executors_) {
      if (other.family == executor.family) other.last_forward.reset();
    }
    executor.last_forward = std::move(run);
  }

  void backward(const ModelExecutor& executor, const StepCall& call,
                const std::vector<Value>& results) {
    if (!executor.last_forward) fail("no forward pass has left the values that it needs");
    FreshRun run = *executor.last_forward;
    run.monitor_all = executor.fresh.monitor_all;
    run.heads = {heads_of(call)};
    const std::vector<Value> expected = run.on(backend_, case_).gradients;
    pass_on_refusal(expected.front());
    require_accepted(place_, results.front());
    for (const auto& [i, gradient] : executor.gradients) {
      const Tensor term = dense_form(array_in("a gradient", expected[i]));
      const bool adds = executor.requests[i] == GradientRequest::add;
      gradient.tensor.assign(adds ? compute_on_host("Add", {gradient.tensor, term}) : term);
    }
    compare_events(expected, results);
  }

  void reshape(const ModelExecutor& old, const Step& step) {
    const SymbolGraph& graph = *old.fresh.graph;
    const NamedShapes given = new_shapes_of(step);
    std::vector<Dims> dims;
    dims.reserve(old.arrays.size());
    for (const ModelArray& array : old.arrays) dims.push_back(array.tensor.dims());
    // The shapes are inference's to say, unless nothing changes.
    const NameIndex arguments(graph, graph.arguments, "argument");
    const bool changes_nothing = std::ranges::all_of(given, [&](const auto& entry) {
      return std::ranges::all_of(arguments.all(entry.first),
                                 [&](size_t i) { return Shape(dims[i]) == entry.second; });
    });
    if (!changes_nothing) dims = reshaped_dims(graph, dims, given);
    ModelExecutor executor{old.fresh, old.requests, old.arrays, old.gradients, {}, old.family};
    for (size_t i = 0; i < dims.size(); ++i) {
      const bool is_named =
          i < old.requests.size() && given.contains(graph.name_of(graph.arguments[i]));
      const auto change = [&](ModelArray& array) {
        array = reshaped_in_model(array, dims[i], is_named, reshape_options_of(step));
      };
      change(executor.arrays[i]);
      if (executor.gradients.contains(i)) change(executor.gradients.at(i));
    }
    pass_on_refusal(as_it_stands(executor).on(backend_, case_).outputs.front());
    owes_reuse_ = changes_nothing && backend_.capabilities().offers("SharedMemory");
    executors_.emplace(step.outputs[0], std::move(executor));
  }

  const ModelExecutor* alive(const std::string& name) const {
    const auto found = executors_.find(name);
    return found == executors_.end() || found->second.is_disposed ? nullptr : &found->second;
  }

  void compare_arrays(const std::string& name, const std::vector<Value>& actual) const {
    const ModelExecutor* executor = alive(name);
    if (executor == nullptr)
      return require_refused("reading " + name, actual.front(),
                             "it is disposed of, or was never made");
    const SymbolGraph& graph = *executor->fresh.graph;
    const Strings names = graph.names_of(graph.variables());
    const auto whose = [&](const std::string& what) {
      return formatted("after {}, {}'s {}", place_, name, what);
    };
    for (size_t i = 0; i < names.size(); ++i) {
      const auto& [tensor, storage] = executor->arrays[i];
      require_same(whose(names[i]), value_of(stored_as(storage, tensor)), actual[i],
                   "but should be");
      const std::string gradient = whose("gradient of " + names[i]);
      if (executor->gradients.contains(i)) {
        require_equal(gradient, executor->gradients.at(i).tensor, actual[names.size() + i],
                      "but should be");
      } else {
        require_same(gradient, LeftOff{}, actual[names.size() + i], "but should be");
      }
    }
    for (size_t i = 0; i < executor->outputs.size(); ++i)
      require_same(whose(graph.name_of(graph.heads[i])), executor->outputs[i],
                   actual[2 * names.size() + i], "but was");
  }

  // Returns whether the first has internal memory of the second's, or none at all.
  bool compare_sharing(const std::string& name, const std::string& other_name,
                       const Value& answer) const {
    const ModelExecutor* executor = alive(name);
    const ModelExecutor* other = alive(other_name);
    if (executor == nullptr || other == nullptr) return false;
    const SymbolGraph& graph = *executor->fresh.graph;
    const Dims shares = dense_form(array_in("what is shared", answer)).integers();
    const auto require = [&](size_t position, const std::string& what, bool expected) {
      if ((shares.at(position) == 1) == expected) return;
      end_with({Kind::memory,
                formatted("{}'s {} should {}share memory with {}", name, what,
                          expected ? "" : "not ", other_name),
                expected ? "not shared" : "shared"});
    };
    const bool are_kin = executor->family == other->family;
    const Strings names = graph.names_of(graph.variables());
    for (size_t i = 0; i < names.size(); ++i) {
      const auto same = [](const ModelArray& a, const ModelArray& b) {
        return a.tensor.storage() == b.tensor.storage();
      };
      require(i, names[i], are_kin && same(executor->arrays[i], other->arrays[i]));
      require(names.size() + i, "gradient of " + names[i],
              are_kin && executor->gradients.contains(i) &&
                  same(executor->gradients.at(i), other->gradients.at(i)));
    }
    for (size_t i = 0; i < graph.heads.size(); ++i)
      require(2 * names.size() + i, graph.name_of(graph.heads[i]), false);
    if (!are_kin) require(shares.size() - 1, "internal memory", false);
    return shares.back() != 0;
  }

  const Case& case_;
  Backend& backend_;
  CaseSymbols symbols_;
  std::vector<Look> looks_;  // After each step.
  std::map<std::string, ModelExecutor> executors_;
  std::string place_;
  bool owes_reuse_ = false;  // The step made an executor for which its parent's blocks will do.
};

}  // namespace

Verdict check_against_fresh_binds(const Case& the_case, Backend& backend) {
  ExecutorModel model(the_case, backend);
  return allowing_for_rounding(first_failure_of([&] { model.check(); }), backend);
}

}  // namespace tensorvet
