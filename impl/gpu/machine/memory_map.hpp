#pragma once

#include <array>
#include <map>
#include <string>

#include "gpu/machine/shadow.hpp"

namespace tensorvet::cuda_host {

// Memory that a kernel may touch, apart from its own stack.
struct Region {
  enum class Space : uint8_t {
    global,
    managed,  // The host may touch it too. So is a __device__ variable.
    shared,
    image,  // Of a program or a library: its constants.
  };

  Space space;
  char* begin;
  size_t size;
  std::string name;

  // All that may be touched at present.
  char* open_begin = begin;
  size_t open_size = size;

  bool is_read_only = false;
  bool is_defined = false;  // As a whole, whatever the shadow says.
  bool has_a_kernels_writes = false;
  uint64_t last_block = 0;  // Of shared memory: when the block that last touched it began.
  Shadow shadow;

  bool opens(const void* address, size_t bytes) const {
    const size_t offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(open_begin);
    return offset < open_size && bytes <= open_size - offset;
  }
};

class MemoryMap {
 public:
  // Null if there is no room.
  void* allocate(size_t size, Region::Space space);

  // False unless it is the start of an allocation.
  bool release(void* memory);

  // The allocation at or just beside the address. Null if there is none.
  Region* allocation_near(const void* address);

  static bool is_in_an_image(const void* address);
  bool is_dynamic_shared(const Region& region) const { return &region == &dynamic_shared_; }

  // In any allocation or __device__ variable.
  bool holds_a_kernels_writes() const;

  void begin_launch(const machine::Launch& launch);

  // The region at or just beside the address, for the instruction at `site`. Null if there is none.
  Region* region_near(const void* address, const void* site) {
    Region*& last = last_regions_[reinterpret_cast<uintptr_t>(site) / 4 % last_regions_.size()];
    if (last == nullptr || !last->opens(address, 1))
      last = search(static_cast<const char*>(address));
    return last;
  }

 private:
  Region* search(const char* address);
  Region* shared_near(const char* address);
  Region* image_at(const char* address);

  using Regions = std::map<const char*, Region, std::less<>>;

  Regions allocations_;
  Regions shared_variables_;
  Regions variables_;
  Regions constants_;
  Region dynamic_shared_{Region::Space::shared, nullptr, 0};
  machine::SharedSection shared_{};
  std::array<Region*, 256> last_regions_{};
};

}  // namespace tensorvet::cuda_host
