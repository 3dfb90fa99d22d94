#pragma once

#include <any>

#include "state/mxnet/executor/placement.hpp"
#include "state/mxnet/symbols/gradient_request.hpp"
#include "state/mxnet/symbols/inference.hpp"

namespace tensorvet {

struct BoundArray {
  DeviceArray array;
  std::optional<DeviceArray> gradient;  // An auxiliary state has none.
  GradientRequest request = GradientRequest::null;
};

// A graph with an array for each variable, and with all that follows from them.
struct BoundGraph {
  // `arrays` is in the order of SymbolGraph::variables. Throws an Error that names the node at
  // fault.
  BoundGraph(std::shared_ptr<const SymbolGraph> its_graph, std::vector<BoundArray> arrays,
             Context fallback, const ContextGroups& groups);

  std::shared_ptr<const SymbolGraph> graph;
  std::vector<BoundArray> variables;
  std::vector<DeviceArray> outputs;

  // Of each node.
  std::vector<Context> contexts;
  std::vector<std::any> states;

  // Of each value.
  std::vector<Dims> dims;
  std::vector<DType> dtypes;
  std::vector<StorageType> storage;
  std::vector<StorageType> gradient_storage;
  std::vector<bool> wants_gradient;
};

// Throws if the graph has an operator that loads but does not run.
void require_runnable(const SymbolGraph& graph);

// Throws an Error that names the first value whose shape is unknown.
std::vector<Dims> known_dims(const SymbolGraph& graph, const std::vector<Shape>& shapes);

// Which values a gradient has to reach, given that of the arguments.
std::vector<bool> spread_wants(const SymbolGraph& graph, const std::vector<DType>& dtypes,
                               std::vector<bool> wanted);

}  // namespace tensorvet
