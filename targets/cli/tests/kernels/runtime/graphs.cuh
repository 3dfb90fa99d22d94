#pragma once

#include "scenario.cuh"

inline cudaGraphExec_t instantiated(cudaGraph_t graph, unsigned long long flags = 0) {
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphInstantiate(&executable, graph, flags));
  return executable;
}

inline void launch_and_wait(cudaGraphExec_t executable) {
  OK(cudaGraphLaunch(executable, cudaStreamPerThread));
  OK(cudaStreamSynchronize(cudaStreamPerThread));
}

// x = value and y = 1 side by side, and then y += x.
inline cudaGraph_t captured_fork(int* x, int* y, int value) {
  const cudaStream_t first = new_stream(cudaStreamDefault), second = new_stream();
  const cudaEvent_t event = new_event();
  OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  OK(cudaEventRecord(event, first));
  OK(cudaStreamWaitEvent(second, event));
  set<<<1, kCount, 0, second>>>(x, value);
  set<<<1, kCount, 0, planted("legacy_in_capture") ? nullptr : first>>>(y, 1);  // legacy_in_capture
  OK(cudaEventRecord(event, second));
  if (planted("late_join")) add<<<1, kCount, 0, first>>>(y, x);
  if (!planted("no_join")) OK(cudaStreamWaitEvent(first, event));
  add<<<1, kCount, 0, first>>>(y, x);
  cudaGraph_t graph;
  OK(cudaStreamEndCapture(first, &graph));  // no_join
  return graph;
}

SCENARIO(captures) {
  int *x = filled(0), *y = filled(0);
  const cudaGraph_t graph = captured_fork(x, y, 2);
  if (graph == nullptr) return;
  size_t nodes, roots, edges;
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  OK(cudaGraphGetRootNodes(graph, nullptr, &roots));
  OK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
  EXPECT(nodes == 3 && roots == 2 && edges == 2 && all_are(y, 0));

  // Its launches are ordered, even in two streams.
  const cudaGraphExec_t executable = instantiated(graph);
  OK(cudaGraphDestroy(graph));
  OK(cudaGraphLaunch(executable, new_stream()));
  launch_and_wait(executable);
  EXPECT(all_are(y, 3));

  cudaGraphExecUpdateResultInfo result;
  OK(cudaGraphExecUpdate(executable, captured_fork(x, y, 5), &result));
  launch_and_wait(executable);
  EXPECT(all_are(y, 6));
  cudaGraph_t empty;
  OK(cudaGraphCreate(&empty, 0));
  GIVES(cudaErrorGraphExecUpdateFailure, cudaGraphExecUpdate(executable, empty, &result));
  EXPECT(result.result == cudaGraphExecUpdateErrorTopologyChanged);
}

SCENARIO(explicit_graphs) {
  int *x = filled(0), *y = filled(1), *z = filled(7);
  cudaGraph_t graph, clone, parent;
  cudaGraphNode_t fill, kernel, twin, child;
  void* arguments[] = {&y, &x};
  const cudaKernelNodeParams launch{reinterpret_cast<void*>(add), 1, kCount, 0, arguments};
  const cudaMemsetParams words{x, 0, 300, sizeof(int), kCount, 1};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &words));  // no_edge
  OK(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  if (!planted("no_edge")) OK(cudaGraphAddDependencies(graph, &fill, &kernel, nullptr, 1));
  const cudaGraphExec_t executable = instantiated(graph);
  launch_and_wait(executable);
  EXPECT(all_are(y, 301));

  arguments[1] = &z;
  OK(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
  launch_and_wait(executable);
  OK(cudaGraphNodeSetEnabled(executable, kernel, 0));
  launch_and_wait(executable);
  EXPECT(all_are(y, 308));

  OK(cudaGraphClone(&clone, graph));
  OK(cudaGraphNodeFindInClone(&twin, kernel, clone));
  OK(cudaGraphKernelNodeSetParams(twin, &launch));
  OK(cudaGraphCreate(&parent, 0));
  OK(cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, clone));
  OK(cudaGraphAddChildGraphNode(&child, parent, &child, 1, graph));
  launch_and_wait(instantiated(parent));
  EXPECT(all_are(y, 615));
}

SCENARIO(graph_memory) {
  const cudaStream_t stream = new_stream();
  int *scratch, *kept, *y = filled(1);
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&scratch, kBytes, stream));
  OK(cudaMallocAsync(&kept, kBytes, stream));
  set<<<1, kCount, 0, stream>>>(scratch, 2);
  add<<<1, kCount, 0, stream>>>(y, scratch);
  OK(cudaMemcpyAsync(kept, y, kBytes, cudaMemcpyDeviceToDevice, stream));
  OK(cudaFreeAsync(scratch, stream));
  OK(cudaStreamEndCapture(stream, &graph));
  const cudaGraphExec_t executable = instantiated(graph, cudaGraphInstantiateFlagAutoFreeOnLaunch);
  launch_and_wait(executable);
  launch_and_wait(executable);
  if (planted("after_free_node")) add<<<1, kCount>>>(y, scratch);
  EXPECT(all_are(kept, 5));
  OK(cudaFree(kept));
}
