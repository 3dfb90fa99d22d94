#pragma once

#include "state/mxnet/symbols/symbol.hpp"

namespace tensorvet {

// A node as a symbol file has it.
struct NodeRecord {
  struct Edge {
    size_t node;
    size_t output;
  };

  std::string op;
  std::string name;
  TextAttributes attributes;
  std::vector<Edge> inputs;
  std::vector<size_t> control_dependencies;
};

// Brings the records of an older MXNet up to date, and may append variables. Every edge must lead
// to a record.
void upgrade_nodes(std::vector<NodeRecord>& nodes, int64_t mxnet_version, ShapeMode mode);

}  // namespace tensorvet
