#include "base/text.hpp"
#include "gpu/runtime/queues.hpp"

namespace tensorvet::gpu::runtime {
namespace {

// The work is always done, and the program now knows it.
const Event& completed(cudaEvent_t handle) {
  const Event& event = *the<Events>().at(handle);
  require(!event.capture, cudaErrorCapturedEvent);
  machine().host_clock().join(event.clock);
  return event;
}

// A stream that waits for a captured event is captured too.
void join_capture(const std::shared_ptr<Queue>& queue, const Event& event) {
  Capture& capture = *event.capture;
  require(!capture.queues.empty());
  if (queue->is_legacy)
    capture.invalidate(cudaErrorStreamCaptureImplicit, "the legacy stream is used");
  if (!queue->capture) {
    queue->capture = event.capture;
    capture.queues.push_back(queue);
  }
  if (queue->capture != event.capture)
    queue->capture->invalidate(cudaErrorStreamCaptureMerge, "another capture is waited for");
  queue->depend_on(event.nodes);
}

}  // namespace

extern "C" {

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call([&] {
    require(event != nullptr);
    *event = the<Events>().add(std::make_shared<Event>(Event{host_thread.device, flags}));
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&] { the<Events>().remove(event); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t handle, cudaStream_t stream, unsigned flags) {
  return call([&] {
    Queue& queue = queue_at(stream);
    Event& event = *the<Events>().at(handle);
    if (event.device != queue.device)
      reject_call(cudaErrorInvalidResourceHandle, "another device's event",
                  formatted("an event of device {} is recorded in a stream of device {}",
                            event.device, queue.device));
    if (!queue.capture || flags == cudaEventRecordExternal)
      return the<Queues>().submit(queue, Record{handle});
    event.capture = queue.capture;
    event.nodes = queue.tails;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t handle, unsigned flags) {
  return call([&] {
    const std::shared_ptr<Queue>& queue = the<Queues>().at(stream);
    const Event& event = *the<Events>().at(handle);
    if (event.capture) return join_capture(queue, event);
    if (!queue->capture || flags == cudaEventWaitExternal)
      return the<Queues>().submit(*queue, Wait{handle});
    if (event.time)
      queue->capture->invalidate(cudaErrorStreamCaptureIsolation, "uncaptured work is waited for");
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call([&] { completed(event); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call([&] {
    const auto time_of = [](cudaEvent_t handle) {
      const Event& event = completed(handle);
      if (!event.time || (event.flags & cudaEventDisableTiming) != 0)
        throw Failure{cudaErrorInvalidResourceHandle};
      return *event.time;
    };
    pointee(milliseconds) =
        std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}

// The name that late releases of CUDA 12 give it.
// NOLINTNEXTLINE(readability-identifier-naming)
cudaError_t cudaEventElapsedTime_v2(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return cudaEventElapsedTime(milliseconds, start, end);
}

}  // extern "C"
}  // namespace tensorvet::gpu::runtime
