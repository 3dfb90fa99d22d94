#include "gpu/runtime/queues.hpp"

namespace tensorvet::gpu::runtime {
namespace {

cudaStreamCaptureStatus status_of(const Queue& queue) {
  if (!queue.capture) return cudaStreamCaptureStatusNone;
  return queue.capture->is_invalidated ? cudaStreamCaptureStatusInvalidated
                                       : cudaStreamCaptureStatusActive;
}

// Whether the first stream has waited for all that the others have added.
bool is_joined(const Capture& capture) {
  std::vector<bool> is_awaited(capture.graph->nodes_made);
  for (NodeNumbers next = capture.queues.front()->tails; !next.empty();) {
    const uint32_t number = next.back();
    next.pop_back();
    if (is_awaited[number]) continue;
    is_awaited[number] = true;
    std::ranges::copy(capture.graph->node(number).dependencies, std::back_inserter(next));
  }
  return std::ranges::all_of(capture.queues, [&](const auto& queue) {
    return std::ranges::all_of(queue->tails, [&](uint32_t tail) { return is_awaited[tail]; });
  });
}

}  // namespace

extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return call([&] {
    the<Queues>().begin_capture(the<Queues>().at(stream), std::make_shared<Graph>(), mode);
  });
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t handle,
                                          const cudaGraphNode_t* dependencies,
                                          const cudaGraphEdgeData* edges, size_t count,
                                          cudaStreamCaptureMode mode) {
  return call([&] {
    require_plain(edges, count);
    const std::shared_ptr<Graph>& graph = the<Graphs>().at(handle);
    const NodeNumbers tails = numbers_in(*graph, dependencies, count);
    the<Queues>().begin_capture(the<Queues>().at(stream), graph, mode);
    queue_at(stream).depend_on(tails);
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call([&] {
    give_if_asked(graph, nullptr);
    const std::shared_ptr<Queue>& queue = the<Queues>().at(stream);
    const std::shared_ptr<Capture> capture = queue->capture;
    require(capture != nullptr, cudaErrorIllegalState);
    require(capture->queues.front() == queue, cudaErrorStreamCaptureUnmatched);
    require(capture->mode == cudaStreamCaptureModeRelaxed ||
                capture->thread == std::this_thread::get_id(),
            cudaErrorStreamCaptureWrongThread);
    const bool was_joined = is_joined(*capture);
    the<Queues>().end_capture(*capture);
    require(!capture->is_invalidated, cudaErrorStreamCaptureInvalidated);
    if (!was_joined)
      reject_call(cudaErrorStreamCaptureUnjoined, "a broken capture",
                  "a capture ends before its first stream has waited for the others");
    give_if_asked(graph, handle_of(capture->graph));
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return call([&] { pointee(status) = status_of(queue_at(stream)); });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** edges, size_t* count) {
  return call([&] {
    Queue& queue = queue_at(stream);
    pointee(status) = status_of(queue);
    if (*status != cudaStreamCaptureStatusActive) return;
    give_if_asked(id, queue.capture->id);
    give_if_asked(graph, handle_of(queue.capture->graph));
    queue.shown_tails.clear();
    for (const uint32_t tail : queue.tails)
      queue.shown_tails.push_back(handle_of(*queue.capture->graph, tail));
    queue.shown_edges.resize(queue.tails.size());
    give_if_asked(dependencies, queue.shown_tails.data());
    give_if_asked(edges, queue.shown_edges.data());
    give_if_asked(count, queue.tails.size());
  });
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* dependencies,
                                                const cudaGraphEdgeData* edges, size_t count,
                                                unsigned flags) {
  return call([&] {
    the<Registry>().require_cuda_13("cudaStreamUpdateCaptureDependencies");
    require_plain(edges, count);
    Queue& queue = queue_at(stream);
    require(queue.capture != nullptr, cudaErrorIllegalState);
    const NodeNumbers nodes = numbers_in(*queue.capture->graph, dependencies, count);
    if (flags == cudaStreamSetCaptureDependencies) queue.tails.clear();
    queue.depend_on(nodes);
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return query([&] { std::swap(pointee(mode), host_thread.capture_mode); });
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
