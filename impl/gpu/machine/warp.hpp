#pragma once

#include <array>
#include <cstdint>

#include "gpu/machine/ordering.hpp"

namespace tensorvet::cuda_host {

// What one lane brings to a warp's collective function.
struct WarpCall {
  machine::WarpOp op;
  uint32_t mask;
  uint64_t value;
  int source_lane;  // Of a shuffle.
  const void* site;
};

struct Warp {
  uint32_t alive = 0;
  uint32_t waiting = 0;  // In `calls`.
  std::array<WarpCall, warpSize> calls{};

  // The lanes that can now finish the call of this waiting lane together. None until all that its
  // mask names have made the same call or returned.
  uint32_t party_of(int lane) const;

  // `undefined` is what a shuffle reads from a lane outside the party.
  uint64_t result_for(int lane, uint32_t party, uint64_t undefined) const;
};

inline bool has_lane(uint32_t lanes, int lane) { return (lanes >> lane & 1) != 0; }

}  // namespace tensorvet::cuda_host
