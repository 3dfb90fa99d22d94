#include "state/mxnet/symbols/symbol.hpp"

#include <algorithm>

#include "state/mxnet/symbols/symbol_graph.hpp"

namespace tensorvet {
namespace {

// MXNet's JSON has no escape for the others.
void require_plain_text(const std::string& text) {
  const auto is_control = [](unsigned char c) {
    return c < ' ' && c != '\n' && c != '\r' && c != '\t';
  };
  if (std::ranges::any_of(text, is_control)) fail("'{}' has a control character", printable(text));
}

void check_node(const SymbolNode& node) {
  if (std::ssize(node.control_dependencies) > kMaxLayerPorts)
    fail("it waits for more than {} nodes", kMaxLayerPorts);
  require_plain_text(node.name);
  for (const auto& [key, value] : node.attributes) {
    require_plain_text(key);
    require_plain_text(value);
  }
  const Layer& layer = node.layer;
  if (node.inputs.size() != layer.inputs.size()) {
    fail("it takes {} ({}), not {}", counted(layer.inputs.size(), "input"), joined(layer.inputs),
         node.inputs.size());
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const auto& [source, position] = node.inputs[i];
    if (position >= source->layer.outputs.size())
      fail("{} is output {} of {}, which has no such", layer.inputs[i], position, source->title());
    if (i >= layer.arguments() && !source->is_variable())
      fail("the state {} must be a variable, not {}", layer.inputs[i], source->title());
  }
}

std::vector<NodePointer> joined_dependencies(std::vector<NodePointer> nodes,
                                             const std::vector<NodePointer>& more) {
  std::set<NodePointer> seen(nodes.begin(), nodes.end());
  std::ranges::copy_if(more, std::back_inserter(nodes),
                       [&](const NodePointer& node) { return seen.insert(node).second; });
  return nodes;
}

}  // namespace

std::string NodeOutput::name() const {
  return node->is_variable() ? node->name : node->name + "_" + node->layer.outputs[position];
}

NodePointer SymbolNode::make(std::string_view op, std::string name, TextAttributes attributes,
                             ShapeMode mode, std::vector<NodeOutput> inputs,
                             std::vector<NodePointer> control_dependencies) {
  // Each of its outputs repeats it.
  constexpr size_t kMaxNameBytes = 1024;
  if (name.size() > kMaxNameBytes)
    fail("{} has a name of more than {} bytes", node_title(op, name.substr(0, 40) + "..."),
         kMaxNameBytes);
  auto node = std::make_shared<SymbolNode>();
  node->name = std::move(name);
  node->attributes = std::move(attributes);
  node->mode = mode;
  node->inputs = std::move(inputs);
  node->control_dependencies = std::move(control_dependencies);
  at_place(node_title(op, node->name), [&] {
    node->layer = make_layer(op, node->attributes, mode);
    check_node(*node);
  });
  return node;
}

// Left to itself, a long chain would be destroyed by recursion. The outermost call does the work.
SymbolNode::~SymbolNode() {
  thread_local std::vector<NodePointer>* pending = nullptr;
  std::vector<NodePointer> own;
  std::vector<NodePointer>& released = pending == nullptr ? own : *pending;
  for (NodeOutput& input : inputs) released.push_back(std::move(input.node));
  for (NodePointer& dependency : control_dependencies) released.push_back(std::move(dependency));
  if (pending != nullptr) return;
  pending = &own;
  while (!own.empty()) {
    const NodePointer last = std::move(own.back());
    own.pop_back();
  }
  pending = nullptr;
}

NodePointer SymbolNode::with_edges(std::vector<NodeOutput> new_inputs,
                                   std::vector<NodePointer> dependencies) const {
  return make(layer.op, name, attributes, mode, std::move(new_inputs), std::move(dependencies));
}

std::string SymbolNode::title() const { return node_title(layer.op, name); }

TextAttributes SymbolNode::attributes_in(ShapeMode wanted) const {
  TextAttributes respelt = attributes;
  if (wanted == mode) return respelt;
  at_place(title(), [&] {
    for (const auto& [key, shape] : layer.shape_attributes)
      respelt[key] = shape_text(shape, wanted);
  });
  return respelt;
}

std::string node_title(std::string_view op, std::string_view name) {
  const std::string shown = printable(name);
  return op == kVariable ? formatted("variable '{}'", shown)
                         : formatted("node '{}' ({})", shown, printable(op));
}

Symbol::Symbol(std::vector<NodeOutput> heads) : heads_(std::move(heads)) {
  if (heads_.empty()) fail("a symbol needs an output");
  for (const auto& [node, position] : heads_) {
    if (position >= node->layer.outputs.size())
      fail("{} has no output {}", node->title(), position);
  }
}

Symbol Symbol::variable(std::string name, TextAttributes attributes, ShapeMode mode) {
  return apply(kVariable, std::move(name), {}, std::move(attributes), mode);
}

Symbol Symbol::apply(std::string_view op, std::string name, const std::vector<Symbol>& inputs,
                     TextAttributes attributes, ShapeMode mode) {
  std::vector<NodeOutput> sources =
      inputs.empty() ? std::vector<NodeOutput>() : group(inputs).heads_;
  const Layer layer =
      at_place(node_title(op, name), [&] { return make_layer(op, attributes, mode); });
  TextAttributes annotations = attributes;
  std::erase_if(annotations, [](const auto& entry) { return !is_annotation(entry.first); });
  while (sources.size() < layer.inputs.size()) {
    sources.push_back({SymbolNode::make(kVariable, name + "_" + layer.inputs[sources.size()],
                                        annotations, mode, {})});
  }
  const NodePointer node =
      SymbolNode::make(op, std::move(name), std::move(attributes), mode, std::move(sources));
  if (layer.visible() == 0) return Symbol(node);
  std::vector<NodeOutput> heads(layer.visible());
  for (size_t i = 0; i < heads.size(); ++i) heads[i] = {node, i};
  return Symbol(std::move(heads));
}

Symbol Symbol::after(const Symbol& earlier) const {
  std::vector<NodeOutput> heads = heads_;
  std::vector<NodePointer> awaited;
  if (earlier.without_outputs_) awaited.push_back(earlier.without_outputs_);
  for (const NodeOutput& other : earlier.heads_) awaited.push_back(other.node);
  std::map<const SymbolNode*, NodePointer> copies;
  for (NodeOutput& head : heads) {
    const SymbolNode& old = *head.node;
    if (old.is_variable()) fail("{} does not run, and so cannot wait", old.title());
    NodePointer& copy = copies[&old];
    if (!copy)
      copy = old.with_edges(old.inputs, joined_dependencies(old.control_dependencies, awaited));
    head.node = copy;
  }
  return Symbol(std::move(heads));
}

Symbol Symbol::group(const std::vector<Symbol>& symbols) {
  std::vector<NodeOutput> heads;
  for (const Symbol& each : symbols) {
    if (each.without_outputs_) fail("{} has no output", each.without_outputs_->title());
    heads.insert(heads.end(), each.heads_.begin(), each.heads_.end());
  }
  return Symbol(std::move(heads));
}

Symbol Symbol::output(size_t position) const {
  if (position >= heads_.size())
    fail("the symbol has {}, and so no output {}", counted(heads_.size(), "output"), position);
  return Symbol({heads_[position]});
}

Symbol Symbol::output(std::string_view name) const {
  const Strings names = outputs();
  if (const auto count = std::ranges::count(names, name); count != 1)
    fail("the symbol has {} called '{}'", counted(count, "output"), name);
  return output(std::ranges::find(names, name) - names.begin());
}

Symbol Symbol::internals() const {
  const SymbolGraph graph(*this);
  std::vector<NodeOutput> all;
  for (const GraphNode& node : graph.nodes) {
    for (size_t i = 0; i < node.layer().visible(); ++i) all.push_back({node.source, i});
  }
  return Symbol(std::move(all));
}

Symbol Symbol::compose(const std::map<std::string, Symbol>& replacements) const {
  const SymbolGraph graph(*this);
  std::vector<NodeOutput> values(graph.values());
  const NameIndex arguments(graph, graph.arguments, "argument");
  for (const auto& [name, symbol] : replacements) {
    if (symbol.heads_.size() != 1)
      fail("'{}' is one value, and cannot be {}", name, counted(symbol.heads_.size(), "output"));
    for (const size_t position : arguments.all(name))
      values[graph.arguments[position]] = symbol.heads_.front();
  }
  std::vector<NodePointer> copies;
  for (const GraphNode& node : graph.nodes) {
    const SymbolNode& old = *node.source;
    if (old.is_variable() && values[node.first_output].node) {
      copies.push_back(values[node.first_output].node);
      continue;
    }
    const std::vector<NodeOutput> inputs = taken(values, node.inputs);
    const std::vector<NodePointer> dependencies = taken(copies, node.control_dependencies);
    const bool is_same = inputs == old.inputs && dependencies == old.control_dependencies;
    copies.push_back(is_same ? node.source : old.with_edges(inputs, dependencies));
    for (size_t i = 0; i < node.outputs(); ++i) values[node.first_output + i] = {copies.back(), i};
  }
  return Symbol(taken(values, graph.heads));
}

Strings Symbol::arguments() const {
  const SymbolGraph graph(*this);
  return graph.names_of(graph.arguments);
}

Strings Symbol::auxiliary_states() const {
  const SymbolGraph graph(*this);
  return graph.names_of(graph.auxiliary_states);
}

Strings Symbol::outputs() const {
  Strings names(heads_.size());
  std::ranges::transform(heads_, names.begin(), &NodeOutput::name);
  return names;
}

std::map<std::string, TextAttributes> Symbol::attributes() const {
  const SymbolGraph graph(*this);
  std::map<std::string, TextAttributes> all;
  for (const GraphNode& node : graph.nodes) {
    for (const auto& [key, value] : node.source->attributes) all[node.source->name][key] = value;
  }
  return all;
}

}  // namespace tensorvet
