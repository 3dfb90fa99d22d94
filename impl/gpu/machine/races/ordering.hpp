#pragma once

#include <map>
#include <memory>
#include <span>
#include <utility>

#include "gpu/machine/decoder/site.hpp"
#include "gpu/machine/races/releases.hpp"
#include "gpu/machine/races/timeline.hpp"

namespace tensorvet::gpu {

struct BlockOrder {
  uint64_t index = 0;  // In the grid.
  uint64_t cluster = 0;
  uint64_t birth = 0;    // Of its cluster.
  bool is_alone = true;  // In its cluster.
  uint64_t barrier = 0;  // The last that all its threads passed.
  uint64_t turn = 0;     // Since when no other block has run.
};

// A warp's lanes share what they acquire and release, as code that hands a flag round by a shuffle
// takes for granted.
struct WarpOrder {
  BlockOrder* block = nullptr;
  uint32_t number = 0;
  uint64_t whole_meeting = 0;  // The last __syncwarp of all its live lanes.
  uint64_t any_meeting = 0;
  // For each lane, the time up to which it has met each other. Made by a meeting of only some.
  std::unique_ptr<std::array<std::array<uint64_t, kWarpSize>, kWarpSize>> met;

  Knowledge observed = 0;  // Its strong reads have seen it released.
  Knowledge acquired = 0;  // And a fence has followed.
  Knowledge released_to_block = 0;
  Knowledge released_to_cluster = 0;
  Knowledge released_to_device = 0;
  Stamp last_polled;
};

// Says whether PTX's memory model puts an earlier access before what a thread does now, whatever
// order the machine happened to run them in.
class Ordering {
 public:
  enum class Relation : uint8_t {
    unordered,
    observed,  // Ordered, but for a fence after the read of the flag.
    ordered,
  };

  explicit Ordering(Timeline& timeline) : timeline_(timeline) {}

  void begin_launch();
  void resume(BlockOrder& block);

  void meet(WarpOrder& warp, LaneMask lanes, bool is_whole);
  void pass_barrier(std::span<WarpOrder* const> warps);

  // A barrier of only some warps: each hands in what it has done, and those that wait take all.
  Knowledge arrive(WarpOrder& warp, Knowledge arrived);
  void depart(WarpOrder& warp, Knowledge arrived);

  // An mbarrier gathers what some lanes have done, and gives it to each warp that waits.
  Knowledge snapshot(const WarpOrder& warp, LaneMask lanes);
  Knowledge join(Knowledge a, Knowledge b) { return releases_.join(a, b); }
  void learn(WarpOrder& warp, Knowledge knowledge);

  // The accesses of the present time, which then ends, and `earlier`.
  Knowledge end_moment(const BlockOrder& block, Knowledge earlier);

  void wait_for_grids(WarpOrder& warp);
  void start_dependents(const WarpOrder& warp);

  void fence_proxy(const WarpOrder& warp, LaneMask lanes, bool for_shared, bool for_global);

  // Whether a proxy fence for that space lies between a write and what a thread does now.
  bool has_crossed_proxies(Stamp write, bool is_shared, const WarpOrder& warp, int lane);

  void release(WarpOrder& warp, LaneMask lanes, Scope scope);
  static void acquire(WarpOrder& warp) { warp.acquired = warp.observed; }

  // A strong write, and a strong read, of the location.
  void publish(const WarpOrder& warp, uint64_t location, Scope scope, bool is_atomic);
  void observe(WarpOrder& warp, uint64_t location, Scope scope);
  void observe_write(WarpOrder& warp, Stamp write);

  Relation relation(Stamp earlier, const WarpOrder& warp, int lane);

  // Of an access of this launch.
  uint64_t block_of(Stamp access) const { return turn_at(access).block; }
  uint64_t cluster_of(Stamp access) const { return turn_at(access).cluster; }
  bool has_fenced(uint64_t block) const { return last_fences_.contains(block); }
  bool has_fenced_since(Stamp access) const;

 private:
  struct Turn {
    uint64_t begin;
    uint64_t block;
    uint64_t cluster;
  };

  struct ProxyFence {
    Stamp stamp;
    Knowledge behind;
  };

  struct Observer {
    const WarpOrder* warp = nullptr;
    uint64_t block = 0;
    Scope scope = Scope::none;

    bool operator==(const Observer&) const = default;
  };

  struct Published {
    Knowledge to_device = 0;
    std::map<uint64_t, Knowledge> to_blocks;
    std::map<uint64_t, Knowledge> to_clusters;
    Observer last_observer;  // A poll of it adds nothing.
  };

  const Turn& turn_at(Stamp access) const;

  Timeline& timeline_;
  Releases releases_;
  std::vector<Turn> turns_;
  std::array<std::vector<ProxyFence>, 2> proxy_fences_;  // For global memory, and for shared.
  std::unordered_map<uint64_t, Published> published_;    // By location.
  std::unordered_map<uint64_t, uint64_t> last_fences_;   // By block.
};

}  // namespace tensorvet::gpu
