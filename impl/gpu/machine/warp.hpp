#pragma once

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
    in_collective,
    at_barrier,
  };

  const Op* op = nullptr;
  Frame* frame = nullptr;
  LaneMask lanes = 0;
  State state = State::ready;
  bool has_paused = false;  // Before this operation, to let other blocks in.

  const std::string& place() const { return frame->code().places[op->location]; }
  int first_lane() const { return std::countr_zero(lanes); }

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

  uint32_t loops = 0;  // Gone round since a strand last rested.
  bool has_polled = false;
  uint64_t changes_at_last_loop = 0;

  uint32_t thread_of(int lane) const { return order.number * kWarpSize + lane; }
};

struct Barrier {
  uint32_t waiting_warps = 0;  // A bit for each.
  uint32_t arrivals = 0;       // Of warps, whether they wait or not.
  uint32_t expected = 0;       // Zero for all that are alive.
  Knowledge arrived = 0;
};

struct Block {
  static constexpr uint32_t kBarriers = 16;

  BlockOrder order;
  Dim3 index;
  uint64_t first_step = 0;
  std::vector<Warp> warps;
  uint32_t live_warps = 0;
  std::array<Barrier, kBarriers> barriers;
  std::vector<std::byte> shared;
  Shadow shadow;
};

}  // namespace tensorvet::gpu
