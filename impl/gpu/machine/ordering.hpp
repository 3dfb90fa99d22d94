#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace tensorvet::cuda_host {

using machine::Use;

// A thread of the current launch, by its block's and its own row-major positions.
struct ThreadId {
  uint32_t block;
  uint32_t thread;
};

// Packed, because three are kept for each element of memory.
struct Access {
  uint64_t return_address : 48;
  uint64_t thread : 10;
  Use use : 6;
  uint64_t time : 40;  // Zero for no access.
  uint64_t block : 24;

  ThreadId id() const { return {static_cast<uint32_t>(block), static_cast<uint32_t>(thread)}; }
  const void* site() const { return __builtin_bit_cast(const void*, uint64_t{return_address}); }
};

// Says whether CUDA guarantees that an earlier access precedes what the running thread does now.
// Threads run one at a time, so one clock serves them all. It ticks at each synchronisation.
class Ordering {
 public:
  void begin_launch();
  void begin_block(uint32_t block);
  void switch_to(uint32_t thread) { running_.thread = thread; }

  void pass_barrier() { last_barrier_ = ++now_; }

  // `lanes` have met. `whole` says that they are all that is left of their warp.
  void meet_in_warp(uint32_t warp, uint32_t lanes, bool whole);

  // A fence and then an atomic publish a block's accesses, and any atomic lets a block see what was
  // published. That is more than CUDA promises, so it can miss a race but cannot invent one.
  void fence() { last_fence_ = ++now_; }
  void atomic();

  ThreadId running() const { return running_; }
  uint64_t block_start() const { return block_start_; }

  Access stamp(Use use, const void* site) const {
    return {reinterpret_cast<uintptr_t>(site), running_.thread, use, now_, running_.block};
  }

  bool precedes(const Access& earlier) const {
    if (earlier.time < launch_start_) return true;
    if (earlier.time >= block_start_ &&
        (earlier.thread == running_.thread || earlier.time < last_barrier_ || met_since(earlier))) {
      return true;
    }
    return has_acquired_ && is_published(earlier);
  }

 private:
  struct WarpClock {
    uint64_t last_whole_meeting = 0;
    // For each lane, the time up to which it has seen each other lane's accesses.
    std::array<std::array<uint64_t, warpSize>, warpSize> seen{};
  };

  bool met_since(const Access& earlier) const {
    if (earlier.thread / warpSize != running_.thread / warpSize) return false;
    const WarpClock& warp = warps_[running_.thread / warpSize];
    return earlier.time < warp.last_whole_meeting ||
           earlier.time < warp.seen[running_.thread % warpSize][earlier.thread % warpSize];
  }

  bool is_published(const Access& earlier) const;

  // Times only grow, so nothing that an earlier block left needs clearing.
  uint64_t now_ = 1;
  uint64_t launch_start_ = 1;
  uint64_t block_start_ = 1;
  uint64_t last_barrier_ = 0;
  uint64_t last_fence_ = 0;
  bool has_acquired_ = false;
  ThreadId running_{};
  std::vector<WarpClock> warps_ =
      std::vector<WarpClock>(cudaDeviceProp().maxThreadsPerBlock / warpSize);
  std::unordered_map<uint32_t, uint64_t> published_;  // By block.
};

// Calls `visit` with the number of each bit that is set.
template <class Visit>
void for_each_lane(uint32_t lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(__builtin_ctz(lanes));
}

}  // namespace tensorvet::cuda_host
