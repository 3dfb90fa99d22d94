#pragma once

#include "gpu/runtime/graph.hpp"

namespace tensorvet::gpu::runtime {

// What a node with these parameters does. Each fails on what CUDA would refuse.
Work work_of(const cudaKernelNodeParams& kernel);
Work work_of(const cudaMemcpy3DParms& copy);
Work work_of(const cudaMemsetParams& fill);
Work work_of(const cudaHostNodeParams& function);
Work work_of(cudaGraph_t child);
Work work_of(const cudaGraphNodeParams& any);

// A node keeps its type.
void replace_work(Node& node, Work work);

}  // namespace tensorvet::gpu::runtime
