#pragma once

#include "gpu/runtime/work.hpp"

namespace tensorvet::gpu::runtime {

struct Node {
  Work work;
  NodeNumbers dependencies;
  Backtrace place;
  bool is_enabled = true;
  std::vector<void*> arguments;  // Of a kernel, as last shown to the program.
};

struct Graph {
  static constexpr const char* kNoun = "a graph";
  static constexpr cudaError_t kErrorOfBadHandle = cudaErrorInvalidValue;

  cudaGraph_t handle = nullptr;    // Once the program has been given one.
  cudaGraph_t original = nullptr;  // Of a clone.
  std::map<uint32_t, Node> nodes;
  uint32_t nodes_made = 0;

  uint32_t add(Work work, NodeNumbers dependencies, const Backtrace& place);
  Node& node(uint32_t number);

  // Its nodes have the same numbers, and its children are its own.
  std::shared_ptr<Graph> clone() const;

  // Each node after its dependencies. It fails if they form a cycle.
  NodeNumbers in_order() const;

  // Runs it after the clock, which then has it all. Nothing but dependencies orders its nodes.
  void run(Clock& clock) const;
};

using Graphs = Handles<cudaGraph_t, Graph>;

cudaGraph_t handle_of(const std::shared_ptr<Graph>& graph);

// A node's handle is its graph's, and its number.
cudaGraphNode_t handle_of(const Graph& graph, uint32_t number);
cudaGraph_t graph_of(cudaGraphNode_t node);
uint32_t number_of(cudaGraphNode_t node);
Node& node_at(cudaGraphNode_t node);

// Fails unless they are this graph's.
NodeNumbers numbers_in(Graph& graph, const cudaGraphNode_t* nodes, size_t count);

// Refuses an edge that lets its ends overlap.
void require_plain(const cudaGraphEdgeData* edges, size_t count);

}  // namespace tensorvet::gpu::runtime
