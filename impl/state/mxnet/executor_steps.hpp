#pragma once

#include "case/state_step.hpp"
#include "state/mxnet/executor/executor.hpp"

// How the executor's steps are read, for the properties that have to read them too.

namespace tensorvet {

// What the handle of a Bind or a ReshapeExecutor holds.
struct ExecutorInCase {
  Executor executor;
  std::shared_ptr<const SymbolGraph> graph;
  std::shared_ptr<std::string> events = std::make_shared<std::string>();  // Its monitor's.
};

// "device", "device:1" and so on, or "host".
Context context_named(Device& device, std::string_view name);

// Of a Bind: one request for each argument, and the options as a whole.
std::vector<GradientRequest> requests_of(const Step& bind, size_t arguments);
BindOptions bind_options_of(const Step& bind, size_t arguments, Device& device);

// The inputs after the executor, by the attribute `names`.
NamedArrays named_arrays_of(const StepCall& call);

// Those of a CopyParams that are called "arg:..." or "aux:...", without that prefix.
NamedArrays with_prefix(const NamedArrays& arrays, std::string_view prefix);

// A head gradient that is left off is a NoArray.
std::vector<Array> heads_of(const StepCall& backward);

NamedShapes new_shapes_of(const Step& reshape);
ReshapeOptions reshape_options_of(const Step& reshape);

// How many outputs an Arrays step has: the variables, their gradients, and the results.
size_t count_of_arrays(const SymbolGraph& graph);

// An attribute that is 0 unless it is given.
bool flag_of(const Step& step, std::string_view name);

std::span<const StateStep> executor_steps();

}  // namespace tensorvet
