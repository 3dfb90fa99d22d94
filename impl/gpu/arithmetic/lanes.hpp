#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace tensorvet::gpu {

inline constexpr int kWarpSize = 32;

// A bit for each lane of a warp.
using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

template <class Visit>
[[gnu::always_inline]] inline void for_each_lane(LaneMask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// The same, with a loop that can be vectorized for a whole warp.
template <class Visit>
[[gnu::always_inline]] inline void in_lane_order(LaneMask lanes, Visit visit) {
  if (lanes != kAllLanes) return for_each_lane(lanes, visit);
  for (int lane = 0; lane < kWarpSize; ++lane) visit(lane);
}

// Where one register or constant of a whole warp lies. The lowest bit picks a bank, and the rest is
// an offset in bytes, a multiple of 128.
using Slot = uint32_t;

// A slot is 32 values side by side: uint64_t for a type of 64 bits, and otherwise uint32_t. A
// narrower value is written extended to 32 bits, by its sign if its type is signed, and is cut to
// its type when it is read. A predicate is 0 or 1.
struct Banks {
  static constexpr Slot kConstant = 1;

  std::array<std::byte*, 2> bases;  // A frame's registers, and its function's constants.

  template <class Word>
  Word* at(Slot slot) const {
    return reinterpret_cast<Word*>(bases[slot & kConstant] + (slot & ~kConstant));
  }
};

}  // namespace tensorvet::gpu
