// Adding a graph's nodes, and reading and changing their parameters.

#include "gpu/runtime/api/node_work.hpp"

namespace tensorvet::gpu::runtime {
namespace {

using NodeList = const cudaGraphNode_t*;

template <class MakeWork>
cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t handle, NodeList after, size_t count,
                     MakeWork make_work) {
  return call([&] {
    require(node != nullptr);
    Graph& graph = *the<Graphs>().at(handle);
    const NodeNumbers dependencies = numbers_in(graph, after, count);
    *node = handle_of(graph, graph.add(make_work(), dependencies, caller()));
  });
}

template <class MakeWork>
cudaError_t change_node(cudaGraphNode_t node, MakeWork make_work) {
  return call([&] { replace_work(node_at(node), make_work()); });
}

template <class Kind>
Kind& work_at(cudaGraphNode_t node) {
  return pointee(std::get_if<Kind>(&node_at(node).work));
}

// It fills in the address. The structure has two versions.
template <class Parameters>
Work allocation_of(Parameters& parameters) {
  const int device = parameters.poolProps.location.id;
  const std::shared_ptr<Pool>& pool = the<Allocations>().graph_pool(device);
  require(parameters.bytesize > 0);
  pool->grant({parameters.accessDescs, parameters.accessDescCount});
  auto allocation = the<Allocations>().reserve(parameters.bytesize, Region::Space::global, device);
  allocation->pool = pool;
  parameters.dptr = std::bit_cast<void*>(allocation->region.address);
  return Allocate{std::move(allocation)};
}

}  // namespace

extern "C" {

cudaError_t cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                             const cudaGraphEdgeData* edges, size_t count,
                             cudaGraphNodeParams* any) {
  the<Registry>().require_cuda_13("cudaGraphAddNode");
  return add_node(node, graph, after, count, [&] {
    require_plain(edges, count);
    return pointee(any).type == cudaGraphNodeTypeMemAlloc ? allocation_of(any->alloc)
                                                          : work_of(*any);
  });
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                   size_t count, const cudaKernelNodeParams* kernel) {
  return add_node(node, graph, after, count, [&] { return work_of(pointee(kernel)); });
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                   size_t count, const cudaMemcpy3DParms* copy) {
  return add_node(node, graph, after, count, [&] { return work_of(pointee(copy)); });
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                     size_t count, void* to, const void* from, size_t size,
                                     cudaMemcpyKind kind) {
  return add_node(node, graph, after, count,
                  [&] { return work_of(linear_copy(to, from, size, kind)); });
}

cudaError_t cudaGraphAddMemcpyNodeToSymbol(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                           size_t count, const void* symbol, const void* from,
                                           size_t size, size_t offset, cudaMemcpyKind kind) {
  return add_node(node, graph, after, count, [&] {
    return work_of(linear_copy(part_of_symbol(symbol, offset, size), from, size, kind));
  });
}

cudaError_t cudaGraphAddMemcpyNodeFromSymbol(cudaGraphNode_t* node, cudaGraph_t graph,
                                             NodeList after, size_t count, void* to,
                                             const void* symbol, size_t size, size_t offset,
                                             cudaMemcpyKind kind) {
  return add_node(node, graph, after, count, [&] {
    return work_of(linear_copy(to, part_of_symbol(symbol, offset, size), size, kind));
  });
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                   size_t count, const cudaMemsetParams* fill) {
  return add_node(node, graph, after, count, [&] { return work_of(pointee(fill)); });
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                 size_t count, const cudaHostNodeParams* function) {
  return add_node(node, graph, after, count, [&] { return work_of(pointee(function)); });
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                       size_t count, cudaGraph_t child) {
  return add_node(node, graph, after, count, [&] { return work_of(child); });
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                  size_t count) {
  return add_node(node, graph, after, count, [] { return std::monostate(); });
}

cudaError_t cudaGraphAddEventRecordNode(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                        size_t count, cudaEvent_t event) {
  return add_node(node, graph, after, count, [&] { return Record{event}; });
}

cudaError_t cudaGraphAddEventWaitNode(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                      size_t count, cudaEvent_t event) {
  return add_node(node, graph, after, count, [&] { return Wait{event}; });
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                     size_t count, cudaMemAllocNodeParams* parameters) {
  return add_node(node, graph, after, count, [&] { return allocation_of(pointee(parameters)); });
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph, NodeList after,
                                    size_t count, void* pointer) {
  return add_node(node, graph, after, count, [&] { return Free{address_of(pointer)}; });
}

cudaError_t cudaGraphNodeSetParams(cudaGraphNode_t node, cudaGraphNodeParams* any) {
  return change_node(node, [&] { return work_of(pointee(any)); });
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams* kernel) {
  return change_node(node, [&] { return work_of(pointee(kernel)); });
}

cudaError_t cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node, const cudaMemcpy3DParms* copy) {
  return change_node(node, [&] { return work_of(pointee(copy)); });
}

cudaError_t cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void* to, const void* from,
                                           size_t size, cudaMemcpyKind kind) {
  return change_node(node, [&] { return work_of(linear_copy(to, from, size, kind)); });
}

cudaError_t cudaGraphMemsetNodeSetParams(cudaGraphNode_t node, const cudaMemsetParams* fill) {
  return change_node(node, [&] { return work_of(pointee(fill)); });
}

cudaError_t cudaGraphHostNodeSetParams(cudaGraphNode_t node, const cudaHostNodeParams* function) {
  return change_node(node, [&] { return work_of(pointee(function)); });
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  return call([&] {
    const Work& work = node_at(node).work;
    pointee(type) = static_cast<cudaGraphNodeType>(work.index());
    if (std::holds_alternative<Allocate>(work)) *type = cudaGraphNodeTypeMemAlloc;
    if (std::holds_alternative<Free>(work)) *type = cudaGraphNodeTypeMemFree;
  });
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* kernel) {
  return call([&] {
    KernelCall& launch = work_at<KernelCall>(node);
    std::vector<void*>& arguments = node_at(node).arguments;
    arguments.clear();
    for (const KernelFacts::Parameter& parameter : launch.function.facts().parameters)
      arguments.push_back(launch.parameters.data() + parameter.offset);
    const Configuration& given = launch.configuration;
    pointee(kernel) = {const_cast<void*>(launch.stub), given.grid, given.block,
                       static_cast<unsigned>(given.dynamic_shared_bytes), arguments.data()};
  });
}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms* copy) {
  return call([&] { pointee(copy) = work_at<cudaMemcpy3DParms>(node); });
}

cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams* fill) {
  return call([&] { pointee(fill) = work_at<cudaMemsetParams>(node); });
}

cudaError_t cudaGraphHostNodeGetParams(cudaGraphNode_t node, cudaHostNodeParams* function) {
  return call([&] { pointee(function) = work_at<cudaHostNodeParams>(node); });
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t* graph) {
  return call([&] { pointee(graph) = handle_of(work_at<Child>(node).graph); });
}

cudaError_t cudaGraphMemAllocNodeGetParams(cudaGraphNode_t node,
                                           cudaMemAllocNodeParams* parameters) {
  return call([&] {
    const Region& region = work_at<Allocate>(node).allocation->region;
    pointee(parameters) = {.poolProps = {.allocType = cudaMemAllocationTypePinned,
                                         .location = {cudaMemLocationTypeDevice, region.device}},
                           .bytesize = region.size,
                           .dptr = std::bit_cast<void*>(region.address)};
  });
}

cudaError_t cudaGraphMemFreeNodeGetParams(cudaGraphNode_t node, void* pointer) {
  return call([&] { pointee(static_cast<uint64_t*>(pointer)) = work_at<Free>(node).address; });
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
