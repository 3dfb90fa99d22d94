#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "gpu/machine/races/shadow.hpp"
#include "gpu/machine/sparse_bytes.hpp"

namespace tensorvet::gpu {

// What unwritten memory holds. As a float of any width it is large and finite.
inline constexpr uint8_t kUnwrittenByte = 0xCB;

inline constexpr uint64_t kWidestAccess = 32;

// An allocation or a variable that kernels may touch.
struct Region {
  enum class Space : uint8_t {
    global,    // The host cannot touch it: its address is not that of its bytes.
    constant,  // Likewise, and kernels only read it.
    managed,   // The host and every device may touch it. The host's accesses are not followed.
    pinned,    // Likewise.
  };

  // What a binding's call says of it.
  struct Operand {
    std::string name;
    bool is_input = false;
    // As in "x[2, 3]". Offsets are the window's.
    std::function<std::string(int64_t offset)> index_at;
  };

  Space space = Space::global;
  int device = 0;
  uint64_t address = 0;
  uint64_t size = 0;
  std::byte* bytes = nullptr;
  std::function<std::string()> name;  // As in "the allocation at main.cu:8".

  // All that may be touched at present.
  uint64_t window_address = address;
  uint64_t window_size = size;
  std::unique_ptr<Operand> operand;

  bool is_defined = false;  // As a whole, whatever the shadow says.
  bool is_freed = false;
  bool is_of_the_heap = false;      // A kernel's malloc made it, and only a kernel may free it.
  bool is_written_by_name = false;  // A variable, unless it is a table with initial values.
  bool is_in_doubt = false;         // Some of its cells may have kUnknownWrite.
  uint64_t last_writer = 0;         // The birth of that cluster. Zero if no kernel has written it.
  uint64_t writers = 0;
  Shadow shadow;
  std::shared_ptr<void> owner;    // Of the bytes, unless they are the program's.
  SparseBytes* sparse = nullptr;  // The owner, if it is such.

  bool holds(uint64_t first, uint64_t count) const {
    return first - window_address < window_size && count <= window_size - (first - window_address);
  }
  bool is_seen_by_the_host() const { return space == Space::managed || space == Space::pinned; }
  bool is_read_only() const { return space == Space::constant || (operand && operand->is_input); }
  uint64_t shadow_offset(uint64_t at) const { return at - address / kWidestAccess * kWidestAccess; }
  void forget_writes();
  void doubt_all();

  // Where each begins and ends. Of a sparse one, only what a kernel has written counts.
  std::vector<std::pair<int64_t, int64_t>> known_stretches();

  // Of a sparse one. If it has grown too large it starts afresh, and says whether writes were lost.
  bool make_room();
  uint64_t held_bytes() const { return sparse->held_bytes() + shadow.held_bytes(); }

  std::string title() const { return operand ? operand->name : name(); }
};

// The address space of every device. Regions lie far apart, and an address is not soon used again.
class Memory {
 public:
  Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  // Its address is a multiple of 512. Null if there is no room.
  Region* allocate(uint64_t size, Region::Space space, int device,
                   std::function<std::string()> name);

  // In global memory, however large. It holds the pattern, repeated.
  Region* allocate_sparse(uint64_t size, ByteView pattern, int device,
                          std::function<std::string()> name);

  // Whether a large allocation of global memory is to be sparse.
  bool allocates_sparsely = false;

  // Pins memory of the host's own. Null if it overlaps a region.
  Region* adopt(void* bytes, uint64_t size, std::function<std::string()> name);

  // In global memory, over bytes that stay the caller's. Null if there is no room.
  Region* lend(void* bytes, uint64_t size, std::function<std::string()> name);

  void release(Region& region);

  // The live region that has the address. Null if there is none.
  Region* at(uint64_t address);

  // Or else the one that it has strayed from, which may have been freed.
  Region* near(uint64_t address);

  // Whether only a device could have memory there.
  bool is_for_devices(uint64_t address) const { return address - base_ < kAddressBytes; }

  uint64_t sparse_bytes() const;  // That are held.

  // Or what a block that did not run might have written.
  bool holds_a_kernels_writes() const;

  template <class Visit>
  void for_each_region(Visit visit) {
    for (auto& [address, region] : regions_) {
      if (!region.is_freed) visit(region);
    }
  }

 private:
  static constexpr uint64_t kAddressBytes = uint64_t{1} << 42;

  uint64_t free_address(uint64_t size);

  uint64_t base_ = 0;
  uint64_t next_ = 0;
  uint64_t allocated_bytes_ = 0;
  std::map<uint64_t, Region> regions_;
  std::vector<const Region*> sparse_;
  std::deque<uint64_t> freed_;  // The addresses of the last few, which stay in regions_.
};

}  // namespace tensorvet::gpu
