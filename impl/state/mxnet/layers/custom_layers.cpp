#include <algorithm>

#include "state/mxnet/layers/families.hpp"
#include "state/mxnet/symbols/custom_operator.hpp"

// Makes a layer of a CustomDefinition, and trusts nothing that a hook returns.

namespace tensorvet {
namespace {

template <class Hook>
auto in_hook(std::string_view name, Hook hook) {
  try {
    return hook();
  } catch (const std::exception& error) {
    fail("hook {}: {}", name, error.what());
  } catch (...) {
    fail("hook {}: it threw something that is no std::exception", name);
  }
}

void require_count(size_t given, size_t declared, std::string_view noun) {
  if (given != declared) fail("it returned {}, not {}", counted(given, noun), declared);
}

template <class T>
std::vector<T> part_of(const std::vector<T>& items, size_t begin, size_t end) {
  return {items.begin() + begin, items.begin() + end};
}

template <class Fact>
void learn_from_hook(Facts<Fact>& facts, size_t arguments, const CustomFacts<Fact>& told) {
  require_count(told.inputs.size(), arguments, "input");
  require_count(told.outputs.size(), facts.outputs.size(), "output");
  if (!told.states.empty())
    require_count(told.states.size(), facts.inputs.size() - arguments, "state");
  for (size_t i = 0; i < arguments; ++i) facts.learn_input(i, told.inputs[i]);
  for (size_t i = 0; i < told.outputs.size(); ++i) facts.learn_output(told.outputs[i], i);
  for (size_t i = 0; i < told.states.size(); ++i) facts.learn_input(arguments + i, told.states[i]);
}

// One of a hook's arrays, and where it lies among those of a HostCall.
struct HookArray {
  StorageType storage;
  GradientRequest request = GradientRequest::write;
  std::optional<size_t> input;
  size_t output = 0;
};

using HookArrays = std::vector<HookArray>;

std::vector<Array> arrays_for_hook(const HookArrays& arrays, const HostCall& call) {
  std::vector<Array> values(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (const auto input = arrays[i].input)
      values[i] = stored_as(arrays[i].storage, call.inputs[*input]);
  }
  return values;
}

std::vector<Destination> destinations_for_hook(const HookArrays& arrays, const HostCall& call) {
  std::vector<Destination> destinations;
  for (const auto& [storage, request, input, output] : arrays) {
    if (input) call.outputs[output].assign(call.inputs[*input]);
    destinations.push_back({request, storage, call.outputs[output]});
  }
  return destinations;
}

// Gathers the operands of one HostCall.
struct HookOperands {
  HookArray read(Term value, StorageType storage) {
    if (!value) return {storage};
    inputs.push_back(value);
    return {.storage = storage, .input = inputs.size() - 1};
  }

  // It starts as `before`, or as zeros.
  HookArray written(const Port& port, StorageType storage, GradientRequest request,
                    Term before = {}) {
    outputs.push_back({port.dtype, Shape(port.dims)});
    return {storage, request, read(before, storage).input, outputs.size() - 1};
  }

  std::vector<Term> inputs;
  std::vector<TensorType> outputs;
};

struct CustomNode {
  std::shared_ptr<const CustomDefinition> definition;
  size_t arguments;
  bool takes_head;

  void infer_shapes(ShapeFacts& facts) const {
    in_hook("infer_shape", [&] {
      learn_from_hook(facts, arguments,
                      definition->infer_shape(part_of(facts.inputs, 0, arguments)));
    });
  }

  void infer_dtypes(DTypeFacts& facts) const {
    in_hook("infer_type", [&] {
      learn_from_hook(facts, arguments,
                      definition->infer_type(part_of(facts.inputs, 0, arguments)));
    });
  }

  void infer_storage(StorageFacts& facts) const {
    in_hook("infer_storage_type", [&] {
      learn_from_hook(facts, arguments,
                      definition->infer_storage_type(part_of(facts.inputs, 0, arguments)));
    });
  }

  void infer_gradient_storage(StorageFacts forward, StorageFacts& gradients) const {
    in_hook("infer_storage_type_backward", [&] {
      const BackwardStorage told = definition->infer_storage_type_backward(
          {gradients.outputs, part_of(forward.inputs, 0, arguments), forward.outputs,
           part_of(gradients.inputs, 0, arguments),
           part_of(forward.inputs, arguments, forward.inputs.size())});
      learn_from_hook(forward, arguments, {told.inputs, told.outputs, told.states});
      at_place("of the gradients",
               [&] { learn_from_hook(gradients, arguments, {told.gradients, told.heads}); });
      if (std::ranges::any_of(told.gradients, [](MaybeStorage type) { return !type; }))
        fail("it left a gradient's storage type undefined");
    });
  }

  std::shared_ptr<CustomOperator> instance(Lowering& node) const {
    if (!node.state.has_value()) {
      std::vector<TensorType> types;
      types.reserve(node.inputs.size());
      for (const Port& input : node.inputs) types.push_back({input.dtype, Shape(input.dims)});
      node.state = in_hook("create_operator", [&] {
        std::shared_ptr<CustomOperator> made = definition->create_operator(types);
        if (!made) fail("it returned no operator");
        return made;
      });
    }
    return std::any_cast<std::shared_ptr<CustomOperator>>(node.state);
  }

  BackwardDependencies dependencies(const Lowering& node) const {
    return in_hook("declare_backward_dependency", [&] {
      BackwardDependencies declared = definition->declare_backward_dependency();
      require_count(declared.heads.size(), node.outputs.size(), "head");
      require_count(declared.inputs.size(), arguments, "input");
      require_count(declared.outputs.size(), node.outputs.size(), "output");
      return declared;
    });
  }

  // Runs `work` with the states, which follow the other outputs, and returns those others.
  template <class Work>
  std::vector<Term> run_with_states(Lowering& node, HookOperands& operands,
                                    const Work& work) const {
    HookArrays states;
    for (const Port& state : std::span(node.inputs).subspan(arguments))
      states.push_back(operands.written(state, state.storage, GradientRequest::write, state.value));
    std::vector<Term> results = node.on_host(operands.inputs, operands.outputs,
                                             [=, op = instance(node)](const HostCall& call) {
                                               work(*op, call, destinations_for_hook(states, call));
                                             });
    for (size_t i = 0; i < states.size(); ++i)
      node.inputs[arguments + i].value = results[states[i].output];
    return results;
  }

  void lower_forward(Lowering& node) const {
    const bool runs_backward = std::ranges::any_of(node.inputs, &Port::wants_gradient);
    const std::vector<bool> is_kept =
        runs_backward ? dependencies(node).outputs : std::vector<bool>(node.outputs.size());
    HookOperands operands;
    HookArrays inputs;
    HookArrays outputs;
    for (size_t i = 0; i < arguments; ++i)
      inputs.push_back(operands.read(node[i], node.inputs[i].storage));
    for (const Port& port : node.outputs) {
      const bool is_needed = port.is_read || is_kept[outputs.size()];
      outputs.push_back(operands.written(
          port, port.storage, is_needed ? GradientRequest::write : GradientRequest::null));
    }
    const std::vector<Term> results = run_with_states(
        node, operands,
        [=, is_training = node.is_training](CustomOperator& op, const HostCall& call,
                                            const std::vector<Destination>& states) {
          const CustomForward arrays{is_training, arrays_for_hook(inputs, call),
                                     destinations_for_hook(outputs, call), states};
          in_hook("forward", [&] { op.forward(arrays); });
        });
    for (size_t i = 0; i < outputs.size(); ++i) node.set_output(results[i], i);
  }

  void lower_backward(Lowering& node) const {
    const BackwardDependencies needs = dependencies(node);
    HookOperands operands;
    HookArrays heads;
    HookArrays inputs;
    HookArrays outputs;
    HookArrays gradients;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Port& port = node.outputs[i];
      heads.push_back(operands.read(takes_head && needs.heads[i] ? node.head(i) : Term(),
                                    port.gradient_storage));
      outputs.push_back(operands.read(needs.outputs[i] ? port.value : Term(), port.storage));
    }
    for (size_t i = 0; i < arguments; ++i) {
      Port& port = node.inputs[i];
      inputs.push_back(operands.read(needs.inputs[i] ? port.value : Term(), port.storage));
      port.includes_running_sum = static_cast<bool>(port.running_sum);
      const GradientRequest request = !port.wants_gradient ? GradientRequest::null
                                      : port.running_sum   ? GradientRequest::add
                                                           : GradientRequest::write;
      gradients.push_back(operands.written(port, port.gradient_storage, request, port.running_sum));
    }
    const std::vector<Term> results = run_with_states(
        node, operands,
        [=](CustomOperator& op, const HostCall& call, const std::vector<Destination>& states) {
          const CustomBackward arrays{arrays_for_hook(heads, call), arrays_for_hook(inputs, call),
                                      arrays_for_hook(outputs, call),
                                      destinations_for_hook(gradients, call), states};
          in_hook("backward", [&] { op.backward(arrays); });
        });
    for (size_t i = 0; i < arguments; ++i) node.inputs[i].gradient = results[i];
  }
};

Layer custom_layer(Parameters& p) {
  const CustomFactory factory = custom_operator_named(p.text("op_type"));
  const std::shared_ptr<const CustomDefinition> definition = in_hook("constructor", [&] {
    std::unique_ptr<CustomDefinition> made = factory(p);
    if (!made) fail("it returned no definition");
    return made;
  });
  Strings inputs = in_hook("arguments", [&] { return definition->arguments(); });
  const Strings states =
      in_hook("auxiliary_states", [&] { return definition->auxiliary_states(); });
  const CustomNode custom{definition, inputs.size(),
                          in_hook("need_top_grad", [&] { return definition->need_top_grad(); })};
  inputs.insert(inputs.end(), states.begin(), states.end());
  return {.inputs = inputs,
          .outputs = in_hook("outputs", [&] { return definition->outputs(); }),
          .auxiliary = states.size(),
          .shapes = [=](ShapeFacts& facts) { custom.infer_shapes(facts); },
          .dtypes = [=](DTypeFacts& facts) { custom.infer_dtypes(facts); },
          .storage = [=](StorageFacts& facts) { custom.infer_storage(facts); },
          .gradient_storage =
              [=](const StorageFacts& forward, StorageFacts& gradients) {
                custom.infer_gradient_storage(forward, gradients);
              },
          .forward = [=](Lowering& node) { custom.lower_forward(node); },
          .backward = [=](Lowering& node) { custom.lower_backward(node); },
          .takes_head = custom.takes_head};
}

}  // namespace

std::vector<LayerKind> custom_layers() { return {{"Custom", custom_layer}}; }

}  // namespace tensorvet
