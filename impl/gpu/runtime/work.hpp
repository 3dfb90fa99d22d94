#pragma once

#include <chrono>
#include <variant>

#include "gpu/runtime/allocations.hpp"
#include "gpu/runtime/launches.hpp"

// What a stream can be given to do, which is also what a graph's node can be.

namespace tensorvet::gpu::runtime {

struct Capture;
struct Graph;

// Of a node in its graph. A number is not used again.
using NodeNumbers = std::vector<uint32_t>;

struct Event {
  static constexpr const char* kNoun = "an event";
  static constexpr cudaError_t kErrorOfBadHandle = cudaErrorInvalidResourceHandle;

  int device = 0;
  unsigned flags = 0;

  // What was last recorded in it: work that has run, or else nodes of a capture.
  Clock clock;
  std::optional<std::chrono::steady_clock::time_point> time;
  std::shared_ptr<Capture> capture;
  NodeNumbers nodes;
};

using Events = Handles<cudaEvent_t, Event>;

struct Record {
  cudaEvent_t event;
};

struct Wait {
  cudaEvent_t event;
};

struct Allocate {
  std::shared_ptr<Allocation> allocation;
};

struct Free {
  uint64_t address;
};

struct Child {
  std::shared_ptr<Graph> graph;
};

// In the order of cudaGraphNodeType.
using Work = std::variant<KernelCall, cudaMemcpy3DParms, cudaMemsetParams, cudaHostNodeParams,
                          Child, std::monostate, Wait, Record, Allocate, Free>;

// Does it at once, as the next work of the stream.
void perform(const Work& work, Stream& stream, const Backtrace& place);

cudaMemcpy3DParms linear_copy(void* to, const void* from, size_t size, cudaMemcpyKind kind);

// The address of so many bytes of a device's variable.
void* part_of_symbol(const void* symbol, size_t offset, size_t size);

// Each fails on what CUDA would refuse, and otherwise returns its argument.
cudaMemcpy3DParms checked(const cudaMemcpy3DParms& copy);
cudaMemsetParams checked(const cudaMemsetParams& fill);

}  // namespace tensorvet::gpu::runtime
