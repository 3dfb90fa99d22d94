#pragma once

#include "gpu/machine/flight.hpp"
#include "gpu/machine/linker.hpp"

// The state of the threads that are running.

namespace tensorvet::gpu {

// One call of a function, by some of a warp's lanes.
struct Frame {
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };

  Routine* routine = nullptr;
  Frame* caller = nullptr;
  const Op* call = nullptr;
  uint32_t depth = 0;
  LaneMask lanes = 0;  // Those that have yet to leave it.
  Banks banks{};
  std::byte* local = nullptr;  // One lane's after another's.
  std::vector<Line> storage;   // The registers, then the local memory.

  const Code& code() const { return *routine->code; }
  std::byte* local_of(int lane) const { return local + size_t{code().local_bytes} * lane; }
  size_t bytes() const { return code().register_bytes + size_t{code().local_bytes} * kWarpSize; }
};

// Lanes of a warp that are at one operation. Each strand runs by itself, as since Volta.
struct Strand {
  enum class State : uint8_t {
    ready,
    resting,  // Until its block's next turn.
    blocked,  // Likewise, and it then tries its operation again.
    in_collective,
    converging,  // Until the whole warp is at its operation.
    at_barrier,
  };

  const Op* op = nullptr;
  Frame* frame = nullptr;
  LaneMask lanes = 0;
  State state = State::ready;
  bool has_paused = false;  // Before this operation, to let other blocks in.

  const std::string& place() const { return frame->code().places[op->location]; }
  int first_lane() const { return std::countr_zero(lanes); }

  const Slot* slots() const { return frame->code().operands_of(*op).data(); }

  // Of an operation that has few.
  template <class Word>
  Word* operand(int position) const {
    return frame->banks.at<Word>(op->operands[position]);
  }
};

struct Block;

struct Warp {
  Block* block = nullptr;
  WarpOrder order;
  LaneMask alive = 0;
  std::vector<Strand> strands;  // All but one that is running.

  // What each lane has brought to the collective that it waits in.
  LaneMask in_collective = 0;
  std::array<LaneMask, kWarpSize> members{};
  std::array<uint64_t, kWarpSize> offers{};

  std::unique_ptr<std::array<Groups, 3>> groups;  // By kind. Made when first needed.
  std::vector<Accumulator> accumulators;          // By register.

  // When it last entered each basic block that uses a prefetch.
  std::vector<uint64_t> entries;

  LaneMask at_cluster_barrier = 0;    // Those that have arrived, while it is not yet full.
  LaneMask past_cluster_barrier = 0;  // And when it is, until their wait.

  // An mbarrier that it has found incomplete, and where. The second lasts until it next loops.
  const Mbarrier* awaited = nullptr;
  const std::string* awaiting_place = nullptr;
  bool has_just_waited = false;

  bool has_met_a_barrier = false;
  uint32_t loops = 0;  // Gone round since a strand last rested.
  bool has_polled = false;
  uint64_t changes_at_last_loop = 0;

  uint32_t thread_of(int lane) const { return order.number * kWarpSize + lane; }

  Groups& groups_of(GroupKind kind) {
    if (!groups) groups = std::make_unique<std::array<Groups, 3>>();
    return (*groups)[static_cast<size_t>(kind)];
  }
};

struct Barrier {
  uint32_t waiting_warps = 0;  // A bit for each.
  uint32_t arrivals = 0;       // Of warps, whether they wait or not.
  uint32_t expected = 0;       // Zero for all that are alive.
  Knowledge arrived = 0;
};

// A race with a prefetch. It does harm only if the thread goes on to use what it read.
struct OpenRace {
  Stamp read;
  std::string text;
};

struct Cluster;

struct Block {
  static constexpr uint32_t kBarriers = 16;

  BlockOrder order;
  Dim3 index;
  Cluster* cluster = nullptr;
  uint32_t rank = 0;
  std::vector<Warp> warps;
  uint32_t warp_count = 0;
  uint32_t live_warps = 0;
  std::array<Barrier, kBarriers> barriers;
  std::vector<std::byte> shared;
  Shadow shadow;
  std::map<uint64_t, Mbarrier> mbarriers;  // By offset.

  std::map<std::pair<uint32_t, uint32_t>, OpenRace> open_races;  // By the two sites, and the warp.

  bool has_met_its_cluster = false;
  bool has_finished = false;
  // The last access to its memory by each warp of another block, by that one's rank and number.
  std::map<std::pair<uint32_t, uint32_t>, Stamp> visits;

  std::span<Warp> warps_in_use() { return std::span(warps).first(warp_count); }
};

// Blocks that run together. In a launch that has no clusters, each block is one.
struct Cluster {
  std::vector<Block> blocks;  // By rank. There may be more than are in use.
  uint32_t size = 0;
  uint64_t index = 0;
  uint64_t first_step = 0;

  bool has_arrivals = false;  // At its barrier.
  Knowledge arrived = 0;
  Knowledge passed = 0;

  std::span<Block> blocks_in_use() { return std::span(blocks).first(size); }
};

}  // namespace tensorvet::gpu
