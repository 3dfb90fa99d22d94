#pragma once

#include "state/mxnet/executor/device_array.hpp"
#include "state/mxnet/symbols/symbol_graph.hpp"

namespace tensorvet {

using ContextGroups = std::map<std::string, Context>;

// A context for each node, by MXNet's rules for group2ctx. `placed` has one entry for each node,
// and says where the variables lie that have arrays.
std::vector<Context> place_nodes(const SymbolGraph& graph, Context fallback,
                                 const ContextGroups& groups,
                                 std::vector<std::optional<Context>> placed);

// The same before any array exists. With the variables there, the other form gives these contexts.
std::vector<Context> place_nodes(const SymbolGraph& graph, Context fallback,
                                 const ContextGroups& groups);

}  // namespace tensorvet
