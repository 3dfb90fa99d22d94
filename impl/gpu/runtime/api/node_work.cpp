#include "gpu/runtime/api/node_work.hpp"

namespace tensorvet::gpu::runtime {

Work work_of(const cudaKernelNodeParams& kernel) {
  if (kernel.extra != nullptr) decline("it gives a kernel's arguments in one buffer");
  return prepare_launch(kernel.func, {kernel.gridDim, kernel.blockDim, kernel.sharedMemBytes},
                        kernel.kernelParams);
}

Work work_of(const cudaMemcpy3DParms& copy) { return checked(copy); }
Work work_of(const cudaMemsetParams& fill) { return checked(fill); }

Work work_of(const cudaHostNodeParams& function) {
  require(function.fn != nullptr);
  return function;
}

Work work_of(cudaGraph_t child) { return Child{the<Graphs>().at(child)->clone()}; }

Work work_of(const cudaGraphNodeParams& any) {
  switch (any.type) {
    case cudaGraphNodeTypeKernel:
      return work_of(cudaKernelNodeParams{any.kernel.func, any.kernel.gridDim, any.kernel.blockDim,
                                          any.kernel.sharedMemBytes, any.kernel.kernelParams,
                                          any.kernel.extra});
    case cudaGraphNodeTypeMemcpy: return work_of(any.memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
      return work_of(cudaMemsetParams{any.memset.dst, any.memset.pitch, any.memset.value,
                                      any.memset.elementSize, any.memset.width, any.memset.height});
    case cudaGraphNodeTypeHost: return work_of(cudaHostNodeParams{any.host.fn, any.host.userData});
    case cudaGraphNodeTypeGraph: return work_of(any.graph.graph);
    case cudaGraphNodeTypeEmpty: return std::monostate();
    case cudaGraphNodeTypeWaitEvent: return Wait{any.eventWait.event};
    case cudaGraphNodeTypeEventRecord: return Record{any.eventRecord.event};
    case cudaGraphNodeTypeMemFree: return Free{address_of(any.free.dptr)};
    default: decline("its graph has a conditional node, or one for a semaphore");
  }
}

void replace_work(Node& node, Work work) {
  require(work.index() == node.work.index());
  node.work = std::move(work);
  node.place = caller();
}

}  // namespace tensorvet::gpu::runtime
