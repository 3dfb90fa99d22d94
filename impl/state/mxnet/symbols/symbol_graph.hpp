#pragma once

#include "runner/device.hpp"
#include "state/mxnet/symbols/symbol.hpp"

namespace tensorvet {

// Every output of every node is a value, and values are numbered in the order of their nodes.
using ValueIds = std::vector<size_t>;

struct GraphNode {
  NodePointer source;
  ValueIds inputs;
  size_t first_output;
  std::vector<size_t> control_dependencies;

  const Layer& layer() const { return source->layer; }
  size_t outputs() const { return layer().outputs.size(); }
  ValueIds output_ids() const;
};

// A symbol's nodes in post-order, depth first from the heads. No pass over it needs recursion.
struct SymbolGraph {
  explicit SymbolGraph(const Symbol& symbol);

  size_t values() const { return producers.size(); }
  const GraphNode& producer(size_t value) const { return nodes[producers[value]]; }
  NodeOutput output(size_t value) const;
  std::string name_of(size_t value) const { return output(value).name(); }
  Strings names_of(const ValueIds& ids) const;

  // The arguments, and then the auxiliary states.
  ValueIds variables() const;

  // For each input of each node, how often a node has written it, this one included.
  std::vector<std::vector<size_t>> input_versions() const;

  std::vector<GraphNode> nodes;
  std::vector<size_t> producers;             // For each value, its node.
  std::vector<std::vector<size_t>> readers;  // For each value, a node for each use.
  ValueIds heads;
  ValueIds arguments;
  ValueIds auxiliary_states;  // The variables that some node writes.
};

// Finds the positions of a name in a list of values. `kind` is what errors call them.
class NameIndex {
 public:
  NameIndex(const SymbolGraph& graph, const ValueIds& ids, std::string_view kind);

  bool has(const std::string& name) const { return positions_.contains(name); }

  // Both throw if there is none, and `only` also if there are several.
  const std::vector<size_t>& all(const std::string& name) const;
  size_t only(const std::string& name) const;

 private:
  std::string_view kind_;
  std::map<std::string, std::vector<size_t>> positions_;
};

template <class T>
std::vector<T> taken(const std::vector<T>& items, const std::vector<size_t>& positions) {
  std::vector<T> some;
  some.reserve(positions.size());
  for (const size_t position : positions) some.push_back(items[position]);
  return some;
}

// As at_place. A device's errors keep their types.
template <class Action>
decltype(auto) at_node(const GraphNode& node, Action&& action) {
  const auto placed = [&](const Error& error) {
    return node.source->title() + ": " + error.what();
  };
  try {
    return action();
  } catch (const DeviceError& error) {
    throw DeviceError(error.cause, "in " + placed(error), error.signature, error.is_sticky);
  } catch (const Unsupported& error) {
    throw Unsupported(placed(error));
  } catch (const Error& error) {
    throw Error(placed(error));
  }
}

}  // namespace tensorvet
