#include "state/mxnet/symbols/symbol_graph.hpp"

#include <numeric>
#include <unordered_map>

namespace tensorvet {

ValueIds GraphNode::output_ids() const {
  ValueIds ids(outputs());
  std::iota(ids.begin(), ids.end(), first_output);
  return ids;
}

SymbolGraph::SymbolGraph(const Symbol& symbol) {
  if (symbol.heads().empty()) fail("the symbol has no output");
  std::unordered_map<const SymbolNode*, size_t> numbers;
  const auto id_of = [&](const NodeOutput& output) {
    return nodes[numbers.at(output.node.get())].first_output + output.position;
  };
  const auto add = [&](const NodePointer& source) {
    GraphNode node{source, {}, values()};
    for (const NodeOutput& input : source->inputs) {
      node.inputs.push_back(id_of(input));
      readers[node.inputs.back()].push_back(nodes.size());
    }
    for (const NodePointer& other : source->control_dependencies)
      node.control_dependencies.push_back(numbers.at(other.get()));
    producers.resize(values() + node.outputs(), nodes.size());
    readers.resize(values());
    numbers.emplace(source.get(), nodes.size());
    nodes.push_back(std::move(node));
  };
  std::vector<std::pair<const NodePointer*, size_t>> path;  // With each node's next edge.
  const auto enter = [&](const NodePointer& node) {
    if (!numbers.contains(node.get())) path.emplace_back(&node, 0);
  };
  for (const NodeOutput& head : symbol.heads()) {
    for (enter(head.node); !path.empty();) {
      const SymbolNode& node = **path.back().first;
      const size_t edge = path.back().second++;
      if (edge < node.inputs.size()) {
        enter(node.inputs[edge].node);
      } else if (edge - node.inputs.size() < node.control_dependencies.size()) {
        enter(node.control_dependencies[edge - node.inputs.size()]);
      } else {
        add(*path.back().first);
        path.pop_back();
      }
    }
    heads.push_back(id_of(head));
  }

  std::vector<bool> is_written(values());
  for (const GraphNode& node : nodes) {
    for (const size_t state : std::span(node.inputs).subspan(node.layer().arguments()))
      is_written[state] = true;
  }
  for (const GraphNode& node : nodes) {
    if (node.source->is_variable())
      (is_written[node.first_output] ? auxiliary_states : arguments).push_back(node.first_output);
  }
}

NodeOutput SymbolGraph::output(size_t value) const {
  return {producer(value).source, value - producer(value).first_output};
}

Strings SymbolGraph::names_of(const ValueIds& ids) const {
  Strings names;
  for (const size_t id : ids) names.push_back(name_of(id));
  return names;
}

ValueIds SymbolGraph::variables() const {
  ValueIds all = arguments;
  all.insert(all.end(), auxiliary_states.begin(), auxiliary_states.end());
  return all;
}

std::vector<std::vector<size_t>> SymbolGraph::input_versions() const {
  std::vector<size_t> writes(values());
  std::vector<std::vector<size_t>> versions;
  for (const GraphNode& node : nodes) {
    std::vector<size_t>& own = versions.emplace_back(taken(writes, node.inputs));
    for (size_t i = node.layer().arguments(); i < own.size(); ++i)
      own[i] = ++writes[node.inputs[i]];
  }
  return versions;
}

NameIndex::NameIndex(const SymbolGraph& graph, const ValueIds& ids, std::string_view kind)
    : kind_(kind) {
  for (size_t i = 0; i < ids.size(); ++i) positions_[graph.name_of(ids[i])].push_back(i);
}

const std::vector<size_t>& NameIndex::all(const std::string& name) const {
  const auto found = positions_.find(name);
  if (found == positions_.end()) fail("no {} is called '{}'", kind_, name);
  return found->second;
}

size_t NameIndex::only(const std::string& name) const {
  const std::vector<size_t>& positions = all(name);
  if (positions.size() > 1) fail("more than one {} is called '{}'", kind_, name);
  return positions.front();
}

}  // namespace tensorvet
