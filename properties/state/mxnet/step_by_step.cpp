#include "properties/state/mxnet/step_by_step.hpp"

#include <set>

namespace tensorvet {
namespace {

// The node over variables of its own, with the shapes that the graph gave it.
FreshRun node_alone(const GraphNode& node, const std::vector<Shape>& shapes) {
  Attributes attributes{
      {"op", node.layer().op}, {"name", node.source->name}, {"shape_mode", "numpy"}};
  for (const auto& [key, value] : node.source->attributes) {
    if (!is_annotation(key)) attributes.set(key, value);
  }
  for (const auto& [key, shape] : node.layer().shape_attributes)
    attributes.set(key, shape_text(shapes[node.first_output], ShapeMode::numpy));
  const Strings outputs = numbered_names("output", static_cast<int64_t>(node.layer().visible()));
  const CaseSymbols symbols(
      {.steps = {{"Apply", attributes, {}, outputs}, {"Group", {}, outputs, {"alone"}}}});
  return {symbols.steps, "alone", std::make_shared<SymbolGraph>(symbols.symbol("alone"))};
}

class StepByStep {
 public:
  StepByStep(const FreshRun& run, Backend& backend, const Case& origin)
      : run_(run),
        graph_(*run.graph),
        backend_(backend),
        origin_(origin),
        values_(graph_.values()),
        gradients_(graph_.values()) {
    const ValueIds ids = graph_.variables();
    Propagation<Shape> shapes(graph_);
    for (size_t i = 0; i < ids.size(); ++i) {
      values_[ids[i]] = dense_form(run.arrays[i]);
      shapes.overrule(ids[i], Shape(dense_form(run.arrays[i]).dims()));
    }
    const BindOptions options =
        bind_options_of({.attributes = run.bind}, graph_.arguments.size(), host_device());
    const std::vector<Context> contexts = place_nodes(graph_, options.context, options.group2ctx);
    std::set<std::string> names;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const SymbolNode& node = *graph_.nodes[i].source;
      // Its name keys its mask, and alone it would have no namesake.
      if (!names.insert(node.name).second && node.layer.op == "Dropout")
        fail("{} needs a name of its own to run step by step", node.title());
      if (node.is_variable()) continue;
      FreshRun& alone = nodes_.emplace_back(i, node_alone(graph_.nodes[i], shapes.settle())).second;
      alone.bind = {
          {"context", contexts[i] == context_named(host_device(), "host") ? "host" : "device"}};
      alone.forward = run.forward;
    }
  }

  void forward() {
    for (auto& [number, alone] : nodes_) {
      const GraphNode& node = graph_.nodes[number];
      alone.arrays = taken(values_, node.inputs);
      const FreshRun::Results results = alone.on(backend_, origin_);
      for (size_t i = 0; i < node.layer().visible(); ++i)
        values_[node.first_output + i] =
            array_in(node.source->title() + " alone", results.outputs[i]);
      for (size_t i = 0; i < results.states.size(); ++i)
        values_[node.inputs[node.layer().arguments() + i]] = array_in("a state", results.states[i]);
    }
  }

  // In the executor's order: the head gradients, and then the nodes from the last to the first.
  void backward() {
    const std::vector<Array>& heads = run_.heads.front();
    for (size_t i = 0; i < heads.size(); ++i) give(graph_.heads[i], heads[i]);
    for (size_t at = nodes_.size(); at-- > 0;) {
      const GraphNode& node = graph_.nodes[nodes_[at].first];
      const size_t arguments = node.layer().arguments();
      FreshRun& alone = nodes_[at].second;
      if (arguments == 0) continue;
      alone.bind.set("grad_req", Strings(arguments, "write"));
      alone.heads = {{}};
      for (size_t i = 0; i < node.layer().visible(); ++i)
        alone.heads[0].emplace_back(gradient_of(node.first_output + i));
      const FreshRun::Results results = alone.on(backend_, origin_);
      for (size_t i = 0; i < arguments; ++i)
        give(node.inputs[i],
             array_in("the gradient of " + node.source->title() + " alone", results.gradients[i]));
    }
  }

  const Array& value_of(size_t id) const { return values_[id]; }

  Tensor gradient_of(size_t id) const {
    const Tensor value = dense_form(values_[id]);
    return gradients_[id].value_or(Tensor(value.dtype(), value.dims()));
  }

 private:
  void give(size_t id, const Array& term) {
    if (std::holds_alternative<NoArray>(term) || !kFloats.contains(gradient_of(id).dtype())) return;
    gradients_[id] = compute_on_host("Add", {gradient_of(id), dense_form(term)});
  }

  const FreshRun& run_;
  const SymbolGraph& graph_;
  Backend& backend_;
  const Case& origin_;
  std::vector<std::pair<size_t, FreshRun>> nodes_;
  std::vector<Array> values_;
  std::vector<std::optional<Tensor>> gradients_;
};

// A node by itself is given zeros where the graph passes it over, and zero times infinity is NaN.
Tensor unless_nan(const Tensor& stepwise, const Tensor& whole) {
  if (!is_float(whole.dtype()) || type_text(stepwise) != type_text(whole)) return stepwise;
  return compute_on_host("Where", {compute_on_host("IsNaN", {stepwise}), whole, stepwise});
}

}  // namespace

void require_same_step_by_step(const FreshRun& run, const FreshRun::Results& whole,
                               Backend& backend, const Case& origin, std::string_view but) {
  const SymbolGraph& graph = *run.graph;
  StepByStep steps(run, backend, origin);
  steps.forward();
  const auto compare = [&](const ValueIds& ids, const std::vector<Value>& actual) {
    for (size_t i = 0; i < ids.size(); ++i)
      require_equal(graph.name_of(ids[i]), dense_form(steps.value_of(ids[i])), actual[i], but);
  };
  compare(graph.heads, whole.outputs);
  compare(graph.auxiliary_states, whole.states);
  if (run.heads.empty()) return;
  steps.backward();
  for (size_t i = 0; i < graph.arguments.size(); ++i) {
    if (std::holds_alternative<LeftOff>(whole.gradients[i])) continue;
    const std::string name = "the gradient of " + graph.name_of(graph.arguments[i]);
    const Tensor actual = dense_form(array_in(name, whole.gradients[i]));
    require_equal(name, unless_nan(steps.gradient_of(graph.arguments[i]), actual), actual, but);
  }
}

}  // namespace tensorvet
