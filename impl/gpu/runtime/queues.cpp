#include "gpu/runtime/queues.hpp"

namespace tensorvet::gpu::runtime {

void Queue::depend_on(const NodeNumbers& nodes) {
  for (const uint32_t node : nodes) {
    if (std::ranges::count(tails, node) == 0) tails.push_back(node);
  }
}

void Capture::invalidate(cudaError_t error, const char* problem) {
  is_invalidated = true;
  reject_call(error, "a broken capture", std::string(problem) + " during a capture");
}

cudaStream_t Queues::create(unsigned flags, int priority) {
  has_created_any_ = true;
  auto queue = std::make_shared<Queue>();
  queue->flags = flags;
  queue->priority = priority;
  queue->serial = ++serials_;
  return handles_.add(std::move(queue));
}

void Queues::reset(int device) {
  abandon_captures();
  wait_for_device(device);
  handles_.remove_those_of(device);
}

const std::shared_ptr<Queue>& Queues::legacy(int device) {
  std::shared_ptr<Queue>& queue = devices_[device].legacy;
  if (!queue) {
    queue = std::make_shared<Queue>();
    queue->device = device;
    queue->is_legacy = true;
    queue->serial = ++serials_;
  }
  return queue;
}

const std::shared_ptr<Queue>& Queues::per_thread() {
  thread_local std::array<cudaStream_t, kDeviceCount> own{};
  cudaStream_t& handle = own[host_thread.device];
  if (!handles_.has(handle)) handle = create(cudaStreamDefault, 0);
  return handles_.at(handle);
}

const std::shared_ptr<Queue>& Queues::at(cudaStream_t handle) {
  if (handle == cudaStreamPerThread || (handle == nullptr && host_thread.has_own_default_stream))
    return per_thread();
  if (handle == cudaStreamLegacy || handle == nullptr) return legacy(host_thread.device);
  return handles_.at(handle);
}

// The legacy stream waits for each blocking stream of its device, and each of those for it.
void Queues::add_implicit_waits(Queue& queue) {
  if (!queue.is_legacy) {
    if (queue.is_blocking()) queue.stream.clock.join(legacy(queue.device)->stream.clock);
    return;
  }
  for (const auto& capture : captures_) {
    for (const auto& other : capture->queues) {
      if (other->device == queue.device && other->is_blocking())
        capture->invalidate(cudaErrorStreamCaptureImplicit, "the legacy stream is used");
    }
  }
  queue.stream.clock.join(devices_[queue.device].blocking_work);
}

void Queues::submit(Queue& queue, const Work& work) {
  const Backtrace place = caller();
  if (queue.capture) {
    require(!queue.capture->is_invalidated, cudaErrorStreamCaptureInvalidated);
    queue.tails = {queue.capture->graph->add(work, queue.tails, place)};
    return;
  }
  add_implicit_waits(queue);
  const auto note_work = [&] {
    DeviceQueues& device = devices_[queue.device];
    device.all_work.join(queue.stream.clock);
    if (queue.is_blocking() && !queue.is_legacy) device.blocking_work.join(queue.stream.clock);
  };
  try {
    perform(work, queue.stream, place);
  } catch (...) {
    note_work();  // Some of its rows or nodes may have run.
    throw;
  }
  note_work();
}

void Queues::wait_for(Queue& queue) {
  if (queue.capture)
    queue.capture->invalidate(cudaErrorStreamCaptureUnsupported, "the host waits for a stream");
  add_implicit_waits(queue);
  machine().host_clock().join(queue.stream.clock);
}

void Queues::wait_for_device(int device) { machine().host_clock().join(devices_[device].all_work); }

void Queues::begin_capture(const std::shared_ptr<Queue>& queue, std::shared_ptr<Graph> graph,
                           cudaStreamCaptureMode mode) {
  require(!queue->is_legacy, cudaErrorStreamCaptureUnsupported);
  require(!queue->capture, cudaErrorIllegalState);
  queue->capture = std::make_shared<Capture>(Capture{++serials_, mode, std::move(graph), {queue}});
  captures_.push_back(queue->capture);
}

void Queues::end_capture(Capture& capture) {
  for (const auto& queue : std::exchange(capture.queues, {})) {
    queue->capture.reset();
    queue->tails.clear();
  }
  std::erase_if(captures_, [&](const auto& other) { return other.get() == &capture; });
}

void Queues::abandon_captures() {
  while (!captures_.empty()) end_capture(*captures_.back());
}

void Queues::require_no_capture(int device) {
  for (const auto& capture : captures_) {
    if (capture->queues.front()->device == device)
      capture->invalidate(cudaErrorStreamCaptureUnsupported, "the host waits for the device");
  }
}

void Queues::require_no_strict_capture() {
  if (host_thread.capture_mode == cudaStreamCaptureModeRelaxed) return;
  for (const auto& capture : captures_) {
    const bool is_barred = capture->thread == std::this_thread::get_id()
                               ? capture->mode != cudaStreamCaptureModeRelaxed
                               : capture->mode == cudaStreamCaptureModeGlobal &&
                                     host_thread.capture_mode == cudaStreamCaptureModeGlobal;
    if (is_barred)
      capture->invalidate(cudaErrorStreamCaptureUnsupported, "memory is allocated or freed");
  }
}

}  // namespace tensorvet::gpu::runtime
