#include "gpu/runtime/graph.hpp"

#include "gpu/runtime/borrowed_stream.hpp"

namespace tensorvet::gpu::runtime {

uint32_t Graph::add(Work work, NodeNumbers dependencies, const Backtrace& place) {
  nodes.emplace(nodes_made, Node{std::move(work), std::move(dependencies), place});
  return nodes_made++;
}

Node& Graph::node(uint32_t number) {
  const auto found = nodes.find(number);
  require(found != nodes.end());
  return found->second;
}

std::shared_ptr<Graph> Graph::clone() const {
  auto copy = std::make_shared<Graph>(Graph{nullptr, handle, nodes, nodes_made});
  for (auto& [number, node] : copy->nodes) {
    if (auto* child = std::get_if<Child>(&node.work)) child->graph = child->graph->clone();
  }
  return copy;
}

NodeNumbers Graph::in_order() const {
  std::vector<size_t> awaited(nodes_made);
  std::vector<NodeNumbers> dependents(nodes_made);
  NodeNumbers order;
  for (const auto& [number, node] : nodes) {
    awaited[number] = node.dependencies.size();
    if (node.dependencies.empty()) order.push_back(number);
    for (const uint32_t dependency : node.dependencies) dependents[dependency].push_back(number);
  }
  for (size_t next = 0; next < order.size(); ++next) {
    for (const uint32_t dependent : dependents[order[next]]) {
      if (--awaited[dependent] == 0) order.push_back(dependent);
    }
  }
  require(order.size() == nodes.size());
  return order;
}

void Graph::run(Clock& clock) const {
  const Clock start = clock;
  std::vector<Clock> ends(nodes_made);
  for (const uint32_t number : in_order()) {
    const Node& next = nodes.at(number);
    Clock after = start;
    for (const uint32_t dependency : next.dependencies) after.join(ends[dependency]);
    BorrowedStream stream(std::move(after));
    if (next.is_enabled) perform(next.work, stream, next.place);
    ends[number] = stream.clock;
    clock.join(stream.clock);
  }
}

cudaGraph_t handle_of(const std::shared_ptr<Graph>& graph) {
  if (graph->handle == nullptr) graph->handle = the<Graphs>().add(graph);
  return graph->handle;
}

cudaGraphNode_t handle_of(const Graph& graph, uint32_t number) {
  return std::bit_cast<cudaGraphNode_t>(address_of(graph.handle) << 32 | number);
}

cudaGraph_t graph_of(cudaGraphNode_t node) {
  return std::bit_cast<cudaGraph_t>(address_of(node) >> 32);
}

uint32_t number_of(cudaGraphNode_t node) { return static_cast<uint32_t>(address_of(node)); }

Node& node_at(cudaGraphNode_t node) {
  return the<Graphs>().at(graph_of(node))->node(number_of(node));
}

NodeNumbers numbers_in(Graph& graph, const cudaGraphNode_t* nodes, size_t count) {
  require(nodes != nullptr || count == 0);
  NodeNumbers numbers;
  for (const cudaGraphNode_t node : std::span(nodes, count)) {
    require(graph_of(node) == graph.handle && graph.nodes.contains(number_of(node)));
    numbers.push_back(number_of(node));
  }
  return numbers;
}

void require_plain(const cudaGraphEdgeData* edges, size_t count) {
  for (const cudaGraphEdgeData& edge : std::span(edges, edges == nullptr ? 0 : count)) {
    if (edge.from_port != 0 || edge.to_port != 0 || edge.type != cudaGraphDependencyTypeDefault)
      decline("its graph has a programmatic dependency");
  }
}

}  // namespace tensorvet::gpu::runtime
