#include "state/mxnet/executor/placement.hpp"

namespace tensorvet {
namespace {

std::optional<Context> context_of_group(const GraphNode& node, const ContextGroups& groups) {
  const auto group = node.source->attributes.find("__ctx_group__");
  if (group == node.source->attributes.end()) return std::nullopt;
  const auto found = groups.find(group->second);
  if (found == groups.end())
    fail("{}: group2ctx has no context for its group '{}'", node.source->title(), group->second);
  return found->second;
}

}  // namespace

std::vector<Context> place_nodes(const SymbolGraph& graph, Context fallback,
                                 const ContextGroups& groups,
                                 std::vector<std::optional<Context>> placed) {
  for (size_t i = 0; i < placed.size(); ++i) {
    const GraphNode& node = graph.nodes[i];
    if (groups.empty() && placed[i].value_or(fallback) != fallback) {
      fail("{}: without group2ctx its array must be in {}, not in {}", node.source->title(),
           fallback.name(), placed[i].value_or(fallback).name());
    }
    if (!groups.empty() && !placed[i]) placed[i] = context_of_group(node, groups);
    for (const size_t input : node.inputs) {
      if (!placed[i]) placed[i] = placed[graph.producers[input]];
    }
  }
  std::vector<Context> contexts(placed.size());
  for (size_t i = placed.size(); i-- > 0;) {
    const GraphNode& node = graph.nodes[i];
    contexts[i] = placed[i].value_or(fallback);
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      std::optional<Context>& source = placed[graph.producers[node.inputs[k]]];
      if (!source) source = contexts[i];
      if (k < node.layer().arguments() || source == contexts[i]) continue;
      fail("{}: its state '{}' must be in the same context", node.source->title(),
           graph.name_of(node.inputs[k]));
    }
  }
  return contexts;
}

// An argument goes where it is read, and may then draw other nodes there. The states follow those.
std::vector<Context> place_nodes(const SymbolGraph& graph, Context fallback,
                                 const ContextGroups& groups) {
  std::vector<std::optional<Context>> placed(graph.nodes.size());
  const std::vector<Context> first = place_nodes(graph, fallback, groups, placed);
  for (const size_t id : graph.arguments) placed[graph.producers[id]] = first[graph.producers[id]];
  return place_nodes(graph, fallback, groups, std::move(placed));
}

}  // namespace tensorvet
