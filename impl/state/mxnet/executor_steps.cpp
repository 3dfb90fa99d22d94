#include "state/mxnet/executor_steps.hpp"

#include <algorithm>
#include <array>

#include "state/mxnet/executor/reshape_arrays.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kNo = 0;

Executor& executor_of(const StepCall& call) { return call.object<ExecutorInCase>(0).executor; }

Value gradient_value(const BoundArray& bound) {
  return bound.gradient ? value_of(bound.gradient->read()) : LeftOff{};
}

// A few bytes of a case can ask for any amount of memory.
void require_affordable_values(const SymbolGraph& graph, const std::vector<Shape>& shapes) {
  ElementBudget budget;
  for (size_t id = 0; id < shapes.size(); ++id) {
    if (shapes[id].is_known()) budget.spend(graph.name_of(id), shapes[id].extents());
  }
}

void require_affordable_arrays(const SymbolGraph& graph, const std::vector<Dims>& variables) {
  Propagation<Shape> shapes(graph);
  const ValueIds ids = graph.variables();
  for (size_t i = 0; i < ids.size(); ++i) shapes.overrule(ids[i], Shape(variables[i]));
  require_affordable_values(graph, shapes.settle());
}

// The shapes of the variables in `withheld` are left to inference.
Executor bind_by_inference(const Symbol& symbol, const Strings& names,
                           const std::vector<Array>& arrays, const Strings& withheld,
                           const BindOptions& options) {
  KnownTypes known;
  for (size_t i = 0; i < names.size(); ++i) {
    const Tensor dense = dense_form(arrays[i]);
    known.storage.emplace(names[i], storage_type_of(arrays[i]));
    if (std::ranges::count(withheld, names[i]) > 0) continue;
    known.shapes.emplace(names[i], Shape(dense.dims()));
    known.dtypes.emplace(names[i], dense.dtype());
  }
  const SymbolGraph graph(symbol);
  require_affordable_values(graph, infer_shapes(graph, known.shapes));
  Executor executor = Executor::simple_bind(symbol, known, options);
  for (size_t i = 0; i < names.size(); ++i) {
    const DeviceArray& array = executor.arrays()[i].array;
    const std::string given = type_text(dense_form(arrays[i]));
    if (type_text(array.on_device()) != given)
      fail("'{}' is inferred to be {}, and is {}", names[i], type_text(array.on_device()), given);
    array.write(arrays[i]);
  }
  return executor;
}

Executor bind_to_copies(const Symbol& symbol, const SymbolGraph& graph,
                        const std::vector<Array>& arrays, const BindOptions& options) {
  const std::vector<Context> contexts = place_nodes(graph, options.context, options.group2ctx);
  std::vector<Dims> dims(arrays.size());
  for (size_t i = 0; i < dims.size(); ++i) dims[i] = dense_form(arrays[i]).dims();
  require_affordable_arrays(graph, dims);
  std::vector<DeviceArray> arguments;
  std::vector<std::optional<DeviceArray>> gradients;
  std::vector<DeviceArray> states;
  for (const size_t id : graph.variables()) {
    const DeviceArray array(contexts[graph.producers[id]],
                            arrays[arguments.size() + states.size()]);
    (arguments.size() < graph.arguments.size() ? arguments : states).push_back(array);
    if (states.empty())
      gradients.emplace_back(std::in_place, array.context(), array.dtype(), array.dims());
  }
  return Executor::bind(symbol, {arguments, gradients, states}, options);
}

std::vector<Value> bind_step(const StepCall& call) {
  const Attributes given = call.attributes({{"simple", kNo}, {"infer", Strings()}},
                                           {"grad_req", "planned", "context", "group2ctx"});
  if (!given.flag("simple") && call.step.attributes.has("infer")) fail("infer needs simple=1");
  const Symbol& symbol = call.object<Symbol>(0);
  const SymbolGraph graph(symbol);
  const Strings names = graph.names_of(graph.variables());
  call.require_inputs(1 + names.size());
  std::vector<Array> arrays(names.size());
  for (size_t i = 0; i < names.size(); ++i) arrays[i] = call.array(1 + i);
  const BindOptions options = bind_options_of(call.step, graph.arguments.size(), *call.device);
  return {handle_of(ExecutorInCase{
      given.flag("simple")
          ? bind_by_inference(symbol, names, arrays, given.get<Strings>("infer"), options)
          : bind_to_copies(symbol, graph, arrays, options),
      std::make_shared<SymbolGraph>(graph)})};
}

// One more output than there are results is for what the monitor was shown.
template <class Pass>
std::vector<Value> with_events(const StepCall& call, Pass pass) {
  std::string& events = *call.object<ExecutorInCase>(0).events;
  events.clear();
  std::vector<Value> results = pass(executor_of(call));
  if (call.step.outputs.size() > results.size())
    results.emplace_back(Bytes(events.begin(), events.end()));
  return results;
}

std::vector<Value> forward_step(const StepCall& call) {
  const Attributes attributes = call.attributes({{"is_train", kNo}, {"seed", kNo}}, {"names"});
  return with_events(call, [&](Executor& executor) {
    executor.reseed(attributes.integer("seed"));
    std::vector<Value> outputs;
    for (const DeviceArray& output :
         executor.forward(attributes.flag("is_train"), named_arrays_of(call)))
      outputs.push_back(value_of(output.read()));
    return outputs;
  });
}

std::vector<Value> backward_step(const StepCall& call) {
  call.attributes({});
  return with_events(call, [&](Executor& executor) {
    executor.backward(heads_of(call));
    std::vector<Value> gradients(call.object<ExecutorInCase>(0).graph->arguments.size());
    for (size_t i = 0; i < gradients.size(); ++i)
      gradients[i] = gradient_value(executor.arrays()[i]);
    return gradients;
  });
}

std::vector<Value> copy_params_step(const StepCall& call) {
  call.attributes({}, {"names", "allow_extra_params"});
  const NamedArrays arrays = named_arrays_of(call);
  const NamedArrays arguments = with_prefix(arrays, "arg:");
  const NamedArrays states = with_prefix(arrays, "aux:");
  if (arguments.size() + states.size() != arrays.size())
    fail("each name must begin with arg: or aux:");
  executor_of(call).copy_params_from(arguments, states, flag_of(call.step, "allow_extra_params"));
  return {call.inputs.front()};
}

// The new handle shares the log, but only the executor can pass the callback on.
std::vector<Value> reshape_step(const StepCall& call) {
  call.require_inputs(1);
  const auto& [executor, graph, events] = call.object<ExecutorInCase>(0);
  std::vector<Dims> before;
  for (const BoundArray& bound : executor.arrays()) before.push_back(bound.array.dims());
  require_affordable_arrays(*graph, reshaped_dims(*graph, before, new_shapes_of(call.step)));
  return {handle_of(ExecutorInCase{
      executor.reshape(new_shapes_of(call.step), reshape_options_of(call.step)), graph, events})};
}

std::vector<Value> monitor_step(const StepCall& call) {
  call.attributes({}, {"monitor_all"});
  executor_of(call).set_monitor_callback(
      [events = call.object<ExecutorInCase>(0).events](const std::string& name,
                                                       const Tensor& array) {
        *events += formatted("{}: {}\n", name, tensor_text(array));
      },
      flag_of(call.step, "monitor_all"));
  return {call.only_input<Handle>()};
}

std::vector<Value> dispose_step(const StepCall& call) {
  call.attributes({});
  executor_of(call).dispose();
  return {call.only_input<Handle>()};
}

// The variables, their gradients, and the outputs.
std::vector<std::optional<DeviceArray>> arrays_in(const Executor& executor) {
  std::vector<std::optional<DeviceArray>> all;
  for (const BoundArray& bound : executor.arrays()) all.emplace_back(bound.array);
  for (const BoundArray& bound : executor.arrays()) all.push_back(bound.gradient);
  all.insert(all.end(), executor.outputs().begin(), executor.outputs().end());
  return all;
}

std::vector<Value> arrays_step(const StepCall& call) {
  call.require_inputs(1);
  std::vector<Value> values;
  for (const auto& array : arrays_in(executor_of(call)))
    values.push_back(array ? value_of(array->read()) : LeftOff{});
  return values;
}

// For each of the first executor's arrays, whether any of the second's has that memory. The last
// answer is for their internal memory, and is -1 if the first has none.
std::vector<Value> shared_memory_step(const StepCall& call) {
  call.require_inputs(2);
  const Executor& other = call.object<ExecutorInCase>(1).executor;
  std::vector<std::shared_ptr<Storage>> theirs = other.internal_memory();
  for (const auto& array : arrays_in(other)) {
    if (array) theirs.push_back(array->on_device().storage());
  }
  const auto is_theirs = [&](const auto& storage) {
    return std::ranges::count(theirs, storage) > 0;
  };
  Dims answers;
  for (const auto& array : arrays_in(executor_of(call)))
    answers.push_back(array && is_theirs(array->on_device().storage()) ? 1 : 0);
  const std::vector<std::shared_ptr<Storage>> blocks = executor_of(call).internal_memory();
  answers.push_back(blocks.empty() ? -1 : std::ranges::any_of(blocks, is_theirs) ? 1 : 0);
  return {Tensor::from_integers(DType::int64, {std::ssize(answers)}, answers)};
}

constexpr std::array<StateStep, 9> kExecutorSteps{{{"Bind", bind_step, true},
                                                   {"Forward", forward_step, true},
                                                   {"Backward", backward_step, true},
                                                   {"CopyParams", copy_params_step, true},
                                                   {"ReshapeExecutor", reshape_step, true},
                                                   {"Monitor", monitor_step},
                                                   {"Dispose", dispose_step},
                                                   {"Arrays", arrays_step, true},
                                                   {"SharedMemory", shared_memory_step}}};

}  // namespace

Context context_named(Device& device, std::string_view name) {
  constexpr std::string_view kNumbered = "device:";
  if (name == "device") return {&device};
  if (name == "host") return {&host_device(), -1};
  const auto ordinal = name.starts_with(kNumbered)
                           ? parse_integer<uint8_t>(name.substr(kNumbered.size()))
                           : std::nullopt;
  if (!ordinal) fail("unknown context '{}'; the contexts are device, device:N and host", name);
  return {&device, *ordinal};
}

std::vector<GradientRequest> requests_of(const Step& bind, size_t arguments) {
  if (!bind.attributes.has("grad_req")) return std::vector(arguments, GradientRequest::null);
  std::vector<GradientRequest> requests;
  for (const std::string& name : bind.attributes.get<Strings>("grad_req"))
    requests.push_back(parse_gradient_request(name));
  if (requests.size() != arguments)
    fail("grad_req must have {}, not {}", counted(arguments, "request"), requests.size());
  return requests;
}

BindOptions bind_options_of(const Step& bind, size_t arguments, Device& device) {
  const Attributes given = bind.attributes.over(
      {{"planned", int64_t{1}}, {"context", "device"}, {"group2ctx", Strings()}});
  BindOptions options{.context = context_named(device, given.get<std::string>("context")),
                      .grad_req = requests_of(bind, arguments),
                      .plans_memory = given.flag("planned")};
  for (const std::string& pair : given.get<Strings>("group2ctx")) {
    const std::vector<std::string_view> parts = split(pair, "=");
    if (parts.size() != 2) fail("an entry of group2ctx is GROUP=CONTEXT, not '{}'", pair);
    options.group2ctx.emplace(parts[0], context_named(device, parts[1]));
  }
  return options;
}

NamedArrays named_arrays_of(const StepCall& call) {
  const Attributes given = call.step.attributes.over({{"names", Strings()}});
  const auto& names = given.get<Strings>("names");
  call.require_inputs(1 + names.size());
  NamedArrays arrays;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!arrays.emplace(names[i], call.array(1 + i)).second) fail("'{}' is named twice", names[i]);
  }
  return arrays;
}

NamedArrays with_prefix(const NamedArrays& arrays, std::string_view prefix) {
  NamedArrays some;
  for (const auto& [name, array] : arrays) {
    if (name.starts_with(prefix)) some.emplace(name.substr(prefix.size()), array);
  }
  return some;
}

std::vector<Array> heads_of(const StepCall& backward) {
  std::vector<Array> heads;
  for (size_t i = 1; i < backward.inputs.size(); ++i)
    heads.push_back(backward.step.inputs[i].empty() ? NoArray{} : backward.array(i));
  return heads;
}

NamedShapes new_shapes_of(const Step& reshape) {
  NamedShapes shapes;
  for (const auto& [name, value] : reshape.attributes) {
    if (name != "partial_shaping" && name != "allow_up_sizing")
      shapes.emplace(name, Shape(reshape.attributes.get<Dims>(name)));
  }
  return shapes;
}

ReshapeOptions reshape_options_of(const Step& reshape) {
  return {flag_of(reshape, "partial_shaping"), flag_of(reshape, "allow_up_sizing")};
}

size_t count_of_arrays(const SymbolGraph& graph) {
  return 2 * graph.variables().size() + graph.heads.size();
}

bool flag_of(const Step& step, std::string_view name) {
  return step.attributes.has(name) && step.attributes.flag(name);
}

std::span<const StateStep> executor_steps() { return kExecutorSteps; }

}  // namespace tensorvet
