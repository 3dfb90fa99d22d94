#include <algorithm>

#include "state/mxnet/executor/program_builder.hpp"

// Lowers each node in order, and then each node's gradient in reverse.

namespace tensorvet {
namespace {

class Compiler {
 public:
  Compiler(BoundGraph& bound, bool is_training)
      : bound_(bound),
        graph_(*bound.graph),
        is_training_(is_training),
        arrays_(graph_.values()),
        values_(graph_.values()),
        gradients_(graph_.values()),
        is_head_(graph_.values()),
        is_state_(graph_.values()),
        is_summed_(graph_.values()) {
    const ValueIds ids = graph_.variables();
    for (size_t i = 0; i < ids.size(); ++i) arrays_[ids[i]] = &bound.variables[i];
    for (const size_t id : graph_.heads) is_head_[id] = true;
    for (const size_t id : graph_.auxiliary_states) is_state_[id] = true;
  }

  Program run() && {
    nodes_.reserve(graph_.nodes.size());
    for (size_t node = 0; node < graph_.nodes.size(); ++node) in_node(node, &Compiler::forward);
    for (size_t i = 0; i < graph_.heads.size(); ++i) {
      enter(graph_.producers[graph_.heads[i]]);
      terms_.store(values_[graph_.heads[i]], bound_.outputs[i]);
    }
    terms_.begin_backward();
    for (size_t i = 0; i < graph_.heads.size(); ++i) {
      const size_t id = graph_.heads[i];
      enter(graph_.producers[id]);
      if (bound_.wants_gradient[id]) give(id, terms_.head(i, bound_.dtypes[id], bound_.dims[id]));
    }
    for (size_t node = graph_.nodes.size(); node-- > 0;) in_node(node, &Compiler::backward);
    return std::move(terms_).finish();
  }

 private:
  struct LoweredNode {
    Lowering lowering;
    size_t begin = 0;  // Of the instructions that the layer stated.
    size_t end = 0;
  };

  void enter(size_t node) { terms_.enter(node, bound_.contexts[node]); }

  void in_node(size_t node, void (Compiler::*pass)(size_t)) {
    enter(node);
    at_node(graph_.nodes[node], [&] { (this->*pass)(node); });
  }

  Port port_of(size_t id) const {
    return {.dims = bound_.dims[id],
            .dtype = bound_.dtypes[id],
            .storage = bound_.storage[id],
            .is_read = is_head_[id] || !graph_.readers[id].empty(),
            .wants_gradient = bound_.wants_gradient[id],
            .gradient_storage = bound_.gradient_storage[id]};
  }

  // A state is copied at each use, since a later node may write it before this one's backward.
  Term fetch(size_t id, size_t node) {
    if (is_state_[id]) return terms_.copied(values_[id]);
    if (bound_.contexts[node] == bound_.contexts[graph_.producers[id]])
      return terms_.alias(values_[id]);
    Term& copy = copies_[{id, bound_.contexts[node]}];
    if (!copy) copy = terms_.copied(values_[id]);
    return terms_.alias(copy);
  }

  // Runs one of a layer's hooks, and stores the states that it replaces.
  void lower(const GraphNode& node, Lowering& lowering,
             const std::function<void(Lowering&)>& hook) {
    const std::vector<Port> before = lowering.inputs;
    hook(lowering);
    for (size_t i = node.layer().arguments(); i < before.size(); ++i) {
      if (lowering[i].number() != before[i].value.number())
        terms_.store(lowering[i], arrays_[node.inputs[i]]->array);
    }
  }

  void forward(size_t number) {
    const GraphNode& node = graph_.nodes[number];
    const Layer& layer = node.layer();
    LoweredNode& lowered =
        nodes_.emplace_back(Lowering{terms_, on_host_, is_training_, bound_.states[number]});
    if (node.source->is_variable()) {
      values_[node.first_output] = terms_.bound(arrays_[node.first_output]->array);
      return;
    }
    Lowering& lowering = lowered.lowering;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const size_t id = node.inputs[i];
      const Term value = lowering.inputs.emplace_back(port_of(id)).value = fetch(id, number);
      if (arrays_[id] != nullptr) terms_.report(graph_.name_of(id), value, true);
      terms_.report(node.source->name + "_" + layer.inputs[i], value, true);
    }
    for (const size_t id : node.output_ids()) lowering.outputs.push_back(port_of(id));
    lowered.begin = terms_.size();
    lower(node, lowering, layer.forward);
    lowered.end = terms_.size();
    for (size_t i = 0; i < node.outputs(); ++i) {
      const size_t id = node.first_output + i;
      values_[id] = lowering.outputs[i].value;
      TV_ASSERT(values_[id].dtype() == bound_.dtypes[id]);
      terms_.report(graph_.name_of(id), values_[id]);
    }
  }

  // Gradients are summed where their value was made.
  void give(size_t id, Term gradient) {
    enter(graph_.producers[id]);
    gradient = terms_.nearby(gradient);
    gradients_[id] = gradients_[id] ? gradients_[id] + gradient : gradient;
  }

  void store_gradient(size_t id) {
    const auto& [array, gradient, request] = *arrays_[id];
    const bool adds = request == GradientRequest::add && !is_summed_[id];
    Term total = gradients_[id];
    if (!gradient || (adds && !total)) return;
    if (!total) total = terms_.filled(array.dims(), 0, array.dtype());
    terms_.store(adds ? terms_.bound(*gradient) + total : total, *gradient);
  }

  Term running_sum_of(size_t id) {
    const BoundArray* bound = arrays_[id];
    if (bound == nullptr || is_head_[id] || graph_.readers[id].size() > 1) return {};
    const std::optional<DeviceArray>& sum = bound->gradient;
    return sum && bound->request == GradientRequest::add && bound_.wants_gradient[id]
               ? terms_.bound(*sum)
               : Term();
  }

  void differentiate(LoweredNode& lowered) {
    Lowering& lowering = lowered.lowering;
    std::vector<Term> sources;
    std::map<size_t, Term> gradients;
    for (const Port& port : lowering.inputs) {
      if (port.wants_gradient) sources.push_back(port.value);
    }
    for (const Port& port : lowering.outputs) {
      Term& sum = gradients[port.value.number()];
      if (port.gradient) sum = sum ? sum + port.gradient : port.gradient;
    }
    terms_.differentiate(lowered.begin, lowered.end, sources, gradients);
    for (Port& port : lowering.inputs) port.gradient = gradients[port.value.number()];
  }

  void backward(size_t number) {
    const GraphNode& node = graph_.nodes[number];
    const Layer& layer = node.layer();
    if (node.source->is_variable()) return store_gradient(node.first_output);
    Lowering& lowering = nodes_[number].lowering;
    bool is_reached = !layer.takes_head;
    for (size_t i = 0; i < node.outputs(); ++i) {
      lowering.outputs[i].gradient = gradients_[node.first_output + i];
      is_reached = is_reached || lowering.outputs[i].gradient;
    }
    if (!is_reached || std::ranges::none_of(lowering.inputs, &Port::wants_gradient)) return;
    if (layer.backward) {
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        lowering.inputs[i].running_sum = running_sum_of(node.inputs[i]);
        if (i >= layer.arguments()) lowering.inputs[i].value = fetch(node.inputs[i], number);
      }
      lower(node, lowering, layer.backward);
    } else {
      differentiate(nodes_[number]);
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Port& port = lowering.inputs[i];
      if (!port.wants_gradient || !port.gradient) continue;
      enter(number);
      terms_.report(node.source->name + "_backward_" + layer.inputs[i], port.gradient);
      is_summed_[node.inputs[i]] = port.includes_running_sum;
      give(node.inputs[i], port.gradient);
    }
  }

  BoundGraph& bound_;
  const SymbolGraph& graph_;
  bool is_training_;
  ProgramBuilder terms_;
  Lowering::RunOnHost on_host_ = std::bind_front(&ProgramBuilder::on_host, &terms_);
  std::vector<LoweredNode> nodes_;
  std::map<std::pair<size_t, Context>, Term> copies_;

  // Of each of the graph's values.
  std::vector<const BoundArray*> arrays_;  // Null unless it is a variable.
  std::vector<Term> values_;
  std::vector<Term> gradients_;
  std::vector<bool> is_head_;
  std::vector<bool> is_state_;
  std::vector<bool> is_summed_;  // Its gradient includes what the caller's array held.
};

}  // namespace

Program compile(BoundGraph& bound, bool is_training) { return Compiler(bound, is_training).run(); }

}  // namespace tensorvet
