// A graph's shape.

#include "gpu/runtime/graph.hpp"

namespace tensorvet::gpu::runtime {
namespace {

// A longer array is padded with nulls.
template <class Item>
void give_list(const std::vector<Item>& items, Item* array, size_t room) {
  for (size_t i = 0; array != nullptr && i < room; ++i)
    array[i] = i < items.size() ? items[i] : Item{};
}

// With no array it gives only the count.
void give_nodes(const std::vector<cudaGraphNode_t>& nodes, cudaGraphNode_t* array,
                cudaGraphEdgeData* edges, size_t* count) {
  give_list(nodes, array, pointee(count));
  give_list({}, edges, *count);
  *count = array == nullptr ? nodes.size() : std::min(*count, nodes.size());
}

template <class Test>
std::vector<cudaGraphNode_t> nodes_where(cudaGraph_t handle, Test test) {
  const Graph& graph = *the<Graphs>().at(handle);
  std::vector<cudaGraphNode_t> found;
  for (const auto& [number, node] : graph.nodes) {
    if (test(node)) found.push_back(handle_of(graph, number));
  }
  return found;
}

// Visits the start of each edge, and the dependencies of its end.
template <class Visit>
void for_each_edge(cudaGraph_t handle, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                   size_t count, Visit visit) {
  Graph& graph = *the<Graphs>().at(handle);
  const NodeNumbers starts = numbers_in(graph, from, count);
  const NodeNumbers ends = numbers_in(graph, to, count);
  for (size_t i = 0; i < count; ++i) visit(starts[i], graph.node(ends[i]).dependencies);
}

}  // namespace

extern "C" {

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return call([&] {
    require(graph != nullptr && flags == 0);
    *graph = handle_of(std::make_shared<Graph>());
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call([&] { the<Graphs>().remove(graph); });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  return call([&] { pointee(clone) = handle_of(the<Graphs>().at(graph)->clone()); });
}

cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t* found, cudaGraphNode_t node,
                                     cudaGraph_t handle) {
  return call([&] {
    const Graph& clone = *the<Graphs>().at(handle);
    require(clone.original == graph_of(node) && clone.nodes.contains(number_of(node)));
    pointee(found) = handle_of(clone, number_of(node));
  });
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node) {
  return call([&] {
    Graph& graph = *the<Graphs>().at(graph_of(node));
    require(graph.nodes.erase(number_of(node)) == 1);
    for (auto& [number, other] : graph.nodes) std::erase(other.dependencies, number_of(node));
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return call([&] {
    give_nodes(nodes_where(graph, [](const Node&) { return true; }), nodes, nullptr, count);
  });
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return call([&] {
    const auto is_root = [](const Node& node) { return node.dependencies.empty(); };
    give_nodes(nodes_where(graph, is_root), nodes, nullptr, count);
  });
}

cudaError_t cudaGraphGetEdges(cudaGraph_t handle, cudaGraphNode_t* from, cudaGraphNode_t* to,
                              cudaGraphEdgeData* edges, size_t* count) {
  return call([&] {
    the<Registry>().require_cuda_13("cudaGraphGetEdges");
    const Graph& graph = *the<Graphs>().at(handle);
    std::vector<cudaGraphNode_t> starts;
    std::vector<cudaGraphNode_t> ends;
    for (const auto& [number, node] : graph.nodes) {
      for (const uint32_t dependency : node.dependencies) {
        starts.push_back(handle_of(graph, dependency));
        ends.push_back(handle_of(graph, number));
      }
    }
    give_list(ends, to, pointee(count));
    give_nodes(starts, from, edges, count);
  });
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                         cudaGraphEdgeData* edges, size_t* count) {
  return call([&] {
    the<Registry>().require_cuda_13("cudaGraphNodeGetDependencies");
    std::vector<cudaGraphNode_t> found;
    for (const uint32_t dependency : node_at(node).dependencies)
      found.push_back(handle_of(*the<Graphs>().at(graph_of(node)), dependency));
    give_nodes(found, nodes, edges, count);
  });
}

cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                           cudaGraphEdgeData* edges, size_t* count) {
  return call([&] {
    the<Registry>().require_cuda_13("cudaGraphNodeGetDependentNodes");
    const auto depends = [&](const Node& other) {
      return std::ranges::count(other.dependencies, number_of(node)) > 0;
    };
    give_nodes(nodes_where(graph_of(node), depends), nodes, edges, count);
  });
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, const cudaGraphEdgeData* edges,
                                     size_t count) {
  return call([&] {
    the<Registry>().require_cuda_13("cudaGraphAddDependencies");
    require_plain(edges, count);
    for_each_edge(graph, from, to, count, [](uint32_t start, NodeNumbers& dependencies) {
      require(std::ranges::count(dependencies, start) == 0);
      dependencies.push_back(start);
    });
  });
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                        const cudaGraphNode_t* to,
                                        const cudaGraphEdgeData* /*edges*/, size_t count) {
  return call([&] {
    the<Registry>().require_cuda_13("cudaGraphRemoveDependencies");
    for_each_edge(graph, from, to, count, [](uint32_t start, NodeNumbers& dependencies) {
      require(std::erase(dependencies, start) == 1);
    });
  });
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
