// Instantiated graphs.

#include "gpu/runtime/api/node_work.hpp"
#include "gpu/runtime/queues.hpp"

namespace tensorvet::gpu::runtime {
namespace {

struct Executable {
  static constexpr const char* kNoun = "an instantiated graph";
  static constexpr cudaError_t kErrorOfBadHandle = cudaErrorInvalidValue;

  std::shared_ptr<Graph> graph;
  unsigned long long flags;
  Clock last_launch;
};

using Executables = Handles<cudaGraphExec_t, Executable>;

// It is named by the node of the graph that was instantiated.
Node& node_in(cudaGraphExec_t executable, cudaGraphNode_t node) {
  Graph& graph = *the<Executables>().at(executable)->graph;
  require(graph.original == graph_of(node));
  return graph.node(number_of(node));
}

template <class MakeWork>
cudaError_t change_executable(cudaGraphExec_t executable, cudaGraphNode_t node,
                              MakeWork make_work) {
  return call([&] { replace_work(node_in(executable, node), make_work()); });
}

void free_what_is_left(const Graph& graph, Queue& queue) {
  for (const auto& [number, node] : graph.nodes) {
    const auto* allocate = std::get_if<Allocate>(&node.work);
    if (allocate == nullptr) continue;
    const uint64_t address = allocate->allocation->region.address;
    if (the<Allocations>().at(address) != nullptr) the<Queues>().submit(queue, Free{address});
  }
}

// Nodes are paired in the order that they were made.
cudaGraphExecUpdateResultInfo difference(const Graph& old, const Graph& fresh) {
  if (old.nodes.size() != fresh.nodes.size()) return {cudaGraphExecUpdateErrorTopologyChanged};
  std::map<uint32_t, uint32_t> pairs;
  auto next = old.nodes.begin();
  for (const auto& [number, node] : fresh.nodes) pairs[number] = (next++)->first;
  for (const auto& [number, node] : fresh.nodes) {
    const Node& before = old.nodes.at(pairs[number]);
    const auto paired = [&](uint32_t dependency) { return pairs[dependency]; };
    if (!std::ranges::equal(node.dependencies, before.dependencies, {}, paired))
      return {cudaGraphExecUpdateErrorTopologyChanged, handle_of(fresh, number)};
    if (node.work.index() != before.work.index())
      return {cudaGraphExecUpdateErrorNodeTypeChanged, handle_of(fresh, number)};
  }
  return {cudaGraphExecUpdateSuccess};
}

}  // namespace

extern "C" {

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t handle,
                                 unsigned long long flags) {
  return call([&] {
    const Graph& graph = *the<Graphs>().at(handle);
    graph.in_order();
    pointee(executable) =
        the<Executables>().add(std::make_shared<Executable>(Executable{graph.clone(), flags}));
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t* executable, cudaGraph_t graph,
                                           cudaGraphInstantiateParams* parameters) {
  const cudaError_t error = cudaGraphInstantiate(executable, graph, parameters->flags);
  parameters->errNode_out = nullptr;
  parameters->result_out =
      error == cudaSuccess ? cudaGraphInstantiateSuccess : cudaGraphInstantiateError;
  return error;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return call([&] { the<Executables>().remove(executable); });
}

cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t executable, unsigned long long* flags) {
  return call([&] { pointee(flags) = the<Executables>().at(executable)->flags; });
}

// It is ordered as a launch is, and runs nothing.
cudaError_t cudaGraphUpload(cudaGraphExec_t handle, cudaStream_t stream) {
  return call([&] {
    Clock& last_launch = the<Executables>().at(handle)->last_launch;
    Queue& queue = queue_at(stream);
    the<Queues>().submit(queue, std::monostate());
    last_launch.join(queue.stream.clock);
  });
}

// A launch comes after the one before it, in whatever stream that was.
cudaError_t cudaGraphLaunch(cudaGraphExec_t handle, cudaStream_t stream) {
  return call([&] {
    Executable& executable = *the<Executables>().at(handle);
    Queue& queue = queue_at(stream);
    if (queue.capture)
      queue.capture->invalidate(cudaErrorStreamCaptureUnsupported, "a graph is launched");
    queue.stream.clock.join(executable.last_launch);
    if ((executable.flags & cudaGraphInstantiateFlagAutoFreeOnLaunch) != 0)
      free_what_is_left(*executable.graph, queue);
    the<Queues>().submit(queue, Child{executable.graph});
    executable.last_launch = queue.stream.clock;
  });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t handle,
                                cudaGraphExecUpdateResultInfo* result) {
  return call([&] {
    Graph& old = *the<Executables>().at(executable)->graph;
    const Graph& given = *the<Graphs>().at(handle);
    pointee(result) = difference(old, given);
    require(result->result == cudaGraphExecUpdateSuccess, cudaErrorGraphExecUpdateFailure);
    const std::shared_ptr<Graph> fresh = given.clone();
    auto next = fresh->nodes.begin();
    for (auto& [number, node] : old.nodes) {
      Node& replacement = (next++)->second;
      node.work = std::move(replacement.work);
      node.place = replacement.place;
    }
  });
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node,
                                    unsigned is_enabled) {
  return call([&] { node_in(executable, node).is_enabled = is_enabled != 0; });
}

cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node,
                                    unsigned* is_enabled) {
  return call([&] { pointee(is_enabled) = node_in(executable, node).is_enabled ? 1 : 0; });
}

cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                       cudaGraphNodeParams* any) {
  return change_executable(executable, node, [&] { return work_of(pointee(any)); });
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* kernel) {
  return change_executable(executable, node, [&] { return work_of(pointee(kernel)); });
}

cudaError_t cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemcpy3DParms* copy) {
  return change_executable(executable, node, [&] { return work_of(pointee(copy)); });
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable, cudaGraphNode_t node,
                                               void* to, const void* from, size_t size,
                                               cudaMemcpyKind kind) {
  return change_executable(executable, node,
                           [&] { return work_of(linear_copy(to, from, size, kind)); });
}

cudaError_t cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemsetParams* fill) {
  return change_executable(executable, node, [&] { return work_of(pointee(fill)); });
}

cudaError_t cudaGraphExecHostNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                           const cudaHostNodeParams* function) {
  return change_executable(executable, node, [&] { return work_of(pointee(function)); });
}

cudaError_t cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                 cudaGraph_t child) {
  return change_executable(executable, node, [&] { return work_of(child); });
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
