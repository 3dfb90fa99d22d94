#pragma once

#include "gpu/runtime/state.hpp"

namespace tensorvet::gpu::runtime {

// Bytes in use, and the most there have been.
struct Usage {
  uint64_t current = 0;
  uint64_t highest = 0;
};

// It counts what is taken from it, and keeps nothing: freed addresses are not soon used again.
struct Pool {
  static constexpr const char* kNoun = "a memory pool";
  static constexpr cudaError_t kErrorOfBadHandle = cudaErrorInvalidValue;

  int device = 0;
  Usage usage;
  std::map<cudaMemPoolAttr, uint64_t> settings;
  uint32_t open_to = 1U << device;  // A bit for each device.

  void grant(std::span<const cudaMemAccessDesc> accesses);
};

// Memory that the program has asked for. It keeps its address for as long as a graph may need it.
class Allocation {
 public:
  // Tells which call frees it.
  enum class Origin : uint8_t { device, host, registered };

  Allocation(Region& its_region, Origin its_origin) : region(its_region), origin(its_origin) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { machine().memory().release(region); }

  Region& region;
  const Origin origin;
  unsigned flags = 0;
  std::shared_ptr<Pool> pool;  // If it is allocated in a stream's order.
};

class Allocations {
 public:
  // It cannot be touched until it is opened.
  std::shared_ptr<Allocation> reserve(size_t size, Region::Space space, int device);
  std::shared_ptr<Allocation> adopt(void* bytes, size_t size);

  void* open(const std::shared_ptr<Allocation>& allocation);
  void close(const Allocation& allocation);
  void close_those_of(int device);

  // The open one that starts here. Null if there is none.
  Allocation* at(uint64_t address) const;

  // Likewise, but anything else is the program's mistake.
  Allocation& to_free(const void* pointer, Allocation::Origin origin) const;

  uint64_t free_bytes(int device) const;

  // Each device has one for its graphs' memory nodes.
  const std::shared_ptr<Pool>& graph_pool(int device);

 private:
  std::map<uint64_t, std::shared_ptr<Allocation>> open_;
  std::array<uint64_t, kDeviceCount> used_bytes_{};
  std::array<std::shared_ptr<Pool>, kDeviceCount> graph_pools_;
};

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

}  // namespace tensorvet::gpu::runtime
