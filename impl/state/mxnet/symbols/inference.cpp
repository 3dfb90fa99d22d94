#include "state/mxnet/symbols/inference.hpp"

#include <algorithm>
#include <numeric>

namespace tensorvet {
namespace {

template <class Fact>
Facts<Fact> facts_at(const GraphNode& node, const std::vector<Fact>& all) {
  return {node.layer().inputs, node.layer().outputs, taken(all, node.inputs),
          taken(all, node.output_ids())};
}

template <class Fact>
Fact nothing_known() {
  if constexpr (std::same_as<Fact, Shape>) {
    return Shape::unknown_rank();
  } else {
    return std::nullopt;
  }
}

void apply_rule(const Layer& layer, ShapeFacts& facts) { layer.shapes(facts); }
void apply_rule(const Layer& layer, DTypeFacts& facts) { layer.dtypes(facts); }

// Calls `tell(value, fact)` for each variable that `given` names.
template <class Named, class Tell>
void for_each_named(const SymbolGraph& graph, const Named& given, Tell tell) {
  const ValueIds variables = graph.variables();
  const NameIndex index(graph, variables, "variable");
  for (const auto& [name, fact] : given) {
    for (const size_t position : index.all(name)) tell(variables[position], fact);
  }
}

template <class Fact, class Named>
Propagation<Fact> told_of(const SymbolGraph& graph, const Named& given) {
  Propagation<Fact> propagation(graph);
  for_each_named(graph, given,
                 [&](size_t value, const Fact& fact) { propagation.overrule(value, fact); });
  return propagation;
}

std::vector<StorageType> dense_unless_known(const std::vector<MaybeStorage>& facts) {
  std::vector<StorageType> types(facts.size());
  for (size_t i = 0; i < types.size(); ++i) types[i] = facts[i].value_or(StorageType::dense);
  return types;
}

}  // namespace

template <class Fact>
Propagation<Fact>::Propagation(const SymbolGraph& graph)
    : graph_(graph),
      facts_(graph.values(), nothing_known<Fact>()),
      is_waiting_(graph.nodes.size(), true),
      is_overruled_(graph.nodes.size()) {
  waiting_.resize(graph.nodes.size());
  std::iota(waiting_.begin(), waiting_.end(), 0);
}

template <class Fact>
void Propagation<Fact>::wake(size_t node) {
  if (is_waiting_[node]) return;
  is_waiting_[node] = true;
  constexpr size_t kWide = 16;
  const GraphNode& at = graph_.nodes[node];
  (at.inputs.size() + at.outputs() > kWide ? wide_waiting_ : waiting_).push_back(node);
}

template <class Fact>
void Propagation<Fact>::overrule(size_t variable, const Fact& fact) {
  is_overruled_[graph_.producers[variable]] = true;
  tell(variable, fact);
}

template <class Fact>
void Propagation<Fact>::tell(size_t value, const Fact& fact) {
  if (fact == facts_[value]) return;
  Fact merged = learnt("'" + graph_.name_of(value) + "'", facts_[value], fact);
  if (merged == facts_[value]) return;
  facts_[value] = std::move(merged);
  wake(graph_.producers[value]);
  for (const size_t reader : graph_.readers[value]) wake(reader);
}

template <class Fact>
void Propagation<Fact>::apply(size_t node) {
  const GraphNode& at = graph_.nodes[node];
  at_node(at, [&] {
    Facts<Fact> facts = facts_at(at, facts_);
    apply_rule(at.layer(), facts);
    for (size_t i = 0; i < facts.inputs.size(); ++i) tell(at.inputs[i], facts.inputs[i]);
    for (size_t i = 0; i < facts.outputs.size(); ++i) tell(at.first_output + i, facts.outputs[i]);
  });
}

template <class Fact>
const std::vector<Fact>& Propagation<Fact>::settle() {
  while (!waiting_.empty() || !wide_waiting_.empty()) {
    std::deque<size_t>& queue = waiting_.empty() ? wide_waiting_ : waiting_;
    const size_t node = queue.front();
    queue.pop_front();
    is_waiting_[node] = false;
    if (!is_overruled_[node]) apply(node);
  }
  return facts_;
}

template class Propagation<Shape>;
template class Propagation<MaybeDType>;

std::vector<Shape> infer_shapes(const SymbolGraph& graph, const NamedShapes& given) {
  return told_of<Shape>(graph, given).settle();
}

std::vector<MaybeDType> infer_dtypes(const SymbolGraph& graph, const NamedDTypes& given) {
  return told_of<MaybeDType>(graph, given).settle();
}

std::vector<DType> settle_dtypes(const SymbolGraph& graph, const NamedDTypes& given) {
  Propagation<MaybeDType> propagation = told_of<MaybeDType>(graph, given);
  return settle_dtypes(propagation);
}

std::vector<DType> settle_dtypes(Propagation<MaybeDType>& propagation) {
  std::vector<DType> dtypes(propagation.settle().size());
  for (size_t value = 0; value < dtypes.size(); ++value) {
    dtypes[value] = propagation.settle()[value].value_or(DType::float32);
    propagation.tell(value, dtypes[value]);
  }
  propagation.settle();
  return dtypes;
}

std::vector<StorageType> infer_storage(const SymbolGraph& graph, const NamedStorage& given) {
  std::vector<MaybeStorage> facts(graph.values());
  for_each_named(graph, given, [&](size_t value, StorageType type) { facts[value] = type; });
  return infer_storage(graph, std::move(facts));
}

// One pass is enough: a layer takes inputs of any storage type, so only the first reader of a
// variable that nothing else describes has a say in it.
std::vector<StorageType> infer_storage(const SymbolGraph& graph, std::vector<MaybeStorage> facts) {
  for (const GraphNode& node : graph.nodes) {
    StorageFacts own = facts_at(node, facts);
    if (node.layer().storage) at_node(node, [&] { node.layer().storage(own); });
    for (size_t i = 0; i < own.inputs.size(); ++i)
      facts[node.inputs[i]] = own.inputs[i].value_or(StorageType::dense);
    for (size_t i = 0; i < own.outputs.size(); ++i) {
      facts[node.first_output + i] =
          node.source->is_variable() ? own.outputs[i] : own.outputs[i].value_or(StorageType::dense);
    }
  }
  return dense_unless_known(facts);
}

std::vector<StorageType> infer_gradient_storage(const SymbolGraph& graph,
                                                const std::vector<StorageType>& forward,
                                                const std::vector<MaybeStorage>& given,
                                                const std::vector<bool>& wanted) {
  const std::vector<MaybeStorage> known(forward.begin(), forward.end());
  std::vector<MaybeStorage> gradients = given;
  for (const size_t head : graph.heads) {
    if (!given[head]) gradients[head] = StorageType::dense;
  }
  for (size_t number = graph.nodes.size(); number-- > 0;) {
    const GraphNode& node = graph.nodes[number];
    if (std::ranges::none_of(node.inputs, [&](size_t input) { return wanted[input]; })) continue;
    StorageFacts own = facts_at(node, gradients);
    own.inputs = taken(given, node.inputs);
    for (MaybeStorage& output : own.outputs) output = output.value_or(StorageType::dense);
    if (node.layer().gradient_storage)
      at_node(node, [&] { node.layer().gradient_storage(facts_at(node, known), own); });
    for (size_t i = 0; i < node.layer().arguments(); ++i) {
      MaybeStorage& sum = gradients[node.inputs[i]];
      const StorageType term = own.inputs[i].value_or(StorageType::dense);
      sum = sum.value_or(term) == term ? term : StorageType::dense;
    }
  }
  return dense_unless_known(gradients);
}

}  // namespace tensorvet
