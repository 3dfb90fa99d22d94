#pragma once

#include <thread>

#include "gpu/runtime/borrowed_stream.hpp"
#include "gpu/runtime/graph.hpp"

namespace tensorvet::gpu::runtime {

// What a cudaStream_t names.
struct Queue {
  static constexpr const char* kNoun = "a stream";
  static constexpr cudaError_t kErrorOfBadHandle = cudaErrorInvalidResourceHandle;

  int device = host_thread.device;
  unsigned flags = cudaStreamDefault;
  int priority = 0;
  bool is_legacy = false;
  uint64_t serial = 0;
  std::map<cudaStreamAttrID, cudaStreamAttrValue> attributes;
  BorrowedStream stream;

  // While it is captured, its work becomes nodes, and the next depends on these.
  std::shared_ptr<Capture> capture;
  NodeNumbers tails;

  // What cudaStreamGetCaptureInfo last pointed to.
  std::vector<cudaGraphNode_t> shown_tails;
  std::vector<cudaGraphEdgeData> shown_edges;

  bool is_blocking() const { return (flags & cudaStreamNonBlocking) == 0; }
  void depend_on(const NodeNumbers& nodes);
};

struct Capture {
  uint64_t id;
  cudaStreamCaptureMode mode;
  std::shared_ptr<Graph> graph;
  std::vector<std::shared_ptr<Queue>> queues;  // It began in the first. Empty once it has ended.
  std::thread::id thread = std::this_thread::get_id();
  bool is_invalidated = false;

  // For a call that cannot be captured.
  [[noreturn]] void invalidate(cudaError_t error, const char* problem);
};

// Every stream, and the order that CUDA promises among them.
class Queues {
 public:
  cudaStream_t create(unsigned flags, int priority);
  void destroy(cudaStream_t handle) { handles_.remove(handle); }
  void reset(int device);
  bool has_created_any() const { return has_created_any_; }

  // Takes the default streams' handles too.
  const std::shared_ptr<Queue>& at(cudaStream_t handle);

  void submit(Queue& queue, const Work& work);

  // Each makes all later work come after it.
  void wait_for(Queue& queue);
  void wait_for_device(int device);

  void begin_capture(const std::shared_ptr<Queue>& queue, std::shared_ptr<Graph> graph,
                     cudaStreamCaptureMode mode);
  void end_capture(Capture& capture);
  void abandon_captures();

  // For a call that waits for a device, which no capture on it allows.
  void require_no_capture(int device);

  // For a call such as cudaMalloc, which only a relaxed capture allows.
  void require_no_strict_capture();

 private:
  struct DeviceQueues {
    std::shared_ptr<Queue> legacy;
    Clock blocking_work;
    Clock all_work;
  };

  const std::shared_ptr<Queue>& legacy(int device);
  const std::shared_ptr<Queue>& per_thread();
  void add_implicit_waits(Queue& queue);

  Handles<cudaStream_t, Queue> handles_;
  std::array<DeviceQueues, kDeviceCount> devices_;
  std::vector<std::shared_ptr<Capture>> captures_;
  uint64_t serials_ = 0;
  bool has_created_any_ = false;
};

inline Queue& queue_at(cudaStream_t handle) { return *the<Queues>().at(handle); }

}  // namespace tensorvet::gpu::runtime
