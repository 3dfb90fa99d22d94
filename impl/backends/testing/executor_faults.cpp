#include <algorithm>
#include <set>

#include "backends/testing/fault.hpp"
#include "state/mxnet/executor_steps.hpp"

namespace tensorvet::faulty {
namespace {

using ChangeExecutor = void (*)(const Executor& before, Executor& after);

Alteration after_reshaping(ChangeExecutor change) {
  return in_step("executor_sequences", "ReshapeExecutor", [change](const StepCall& call) {
    StepValues reshaped = run_rightly(call);
    change(call.object<ExecutorInCase>(0).executor,
           StepCall{call.step, reshaped}.object<ExecutorInCase>(0).executor);
    return reshaped;
  });
}

// The default storage of a custom operator's outputs is taken from its first input.
StepValues read_input_zero(const StepCall& call) {
  const SymbolGraph graph(call.object<Symbol>(0));
  for (const GraphNode& node : graph.nodes) {
    if (node.layer().op == "Custom" && node.inputs.empty()) fail("list index out of range");
  }
  return run_rightly(call);
}

// An array that outgrows its memory is made anew, in the default dtype. An Executor cannot hold
// such an array, so it is exchanged where it is read.
Alteration growing_into_float32() {
  using Storages = std::set<std::weak_ptr<Storage>, std::owner_less<>>;
  const auto grown = std::make_shared<Storages>();
  const auto executor_in = [](const StepCall& call) -> const Executor& {
    return call.object<ExecutorInCase>(0).executor;
  };
  const auto run = [=](const Step& step, std::span<const Value> inputs) {
    StepValues outputs = run_state_step(step, inputs);
    if (step.op == "Bind") std::erase_if(*grown, [](const auto& each) { return each.expired(); });
    if (step.op != "ReshapeExecutor" && step.op != "Arrays") return outputs;
    const std::vector<BoundArray>& arrays = executor_in({step, inputs}).arrays();
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (step.op == "ReshapeExecutor") {
        const DeviceArray& after = executor_in({step, outputs}).arrays()[i].array;
        if (!after.shares_memory_with(arrays[i].array)) grown->insert(after.on_device().storage());
      } else if (auto* dense = std::get_if<Tensor>(&outputs[i]);
                 dense != nullptr && grown->contains(arrays[i].array.on_device().storage())) {
        *dense = Tensor::from_reals(DType::float32, dense->dims(), dense->reals());
      }
    }
    return outputs;
  };
  return {.property = "executor_sequences", .state = run};
}

void index_missing_gradients(const Executor& before, Executor& /*after*/) {
  if (std::ranges::none_of(before.arrays(),
                           [](const BoundArray& it) { return it.gradient.has_value(); }))
    fail("the list of gradients is None");
}

void drop_the_monitor(const Executor& /*before*/, Executor& after) {
  after.set_monitor_callback({});
}

StepValues write_where_asked_to_add(const StepCall& call) {
  if (!call.step.attributes.has("grad_req")) return run_rightly(call);
  Strings requests = call.step.attributes.get<Strings>("grad_req");
  std::ranges::replace(requests, std::string("add"), std::string("write"));
  return run_with(call, {{"grad_req", requests}});
}

StepValues copy_before_checking(const StepCall& call) {
  for (const auto& entry : with_prefix(named_arrays_of(call), "arg:"))
    call.object<ExecutorInCase>(0).executor.copy_params_from({entry}, {}, true);
  return run_rightly(call);
}

}  // namespace

std::vector<Fault> executor_faults() {
  return {
      {"storage_of_input_zero", in_step("custom_op", "Bind", read_input_zero), "apache/mxnet#7967"},
      {"reshape_loses_dtype", growing_into_float32(), "", {.steps = 3}},
      {"reshape_needs_gradients",
       after_reshaping(index_missing_gradients),
       "apache/mxnet#1433",
       {.steps = 3}},
      {"reshape_drops_monitor", after_reshaping(drop_the_monitor), "", {.steps = 6}},
      {"add_request_writes",
       in_step("executor_modes", "Bind", write_where_asked_to_add),
       "",
       {.steps = 5}},
      {"copy_fails_halfway",
       in_step("executor_sequences", "CopyParams", copy_before_checking),
       "",
       {.steps = 4}},
  };
}

}  // namespace tensorvet::faulty
