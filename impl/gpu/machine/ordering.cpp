#include "gpu/machine/ordering.hpp"

#include <algorithm>

namespace tensorvet::cuda_host {

void Ordering::begin_launch() {
  launch_start_ = ++now_;
  published_.clear();
}

void Ordering::begin_block(uint32_t block) {
  block_start_ = ++now_;
  running_ = {block, 0};
  has_acquired_ = false;
}

void Ordering::meet_in_warp(uint32_t warp, uint32_t lanes, bool whole) {
  WarpClock& state = warps_[warp];
  ++now_;
  if (whole) {
    state.last_whole_meeting = now_;
    return;
  }
  std::array<uint64_t, warpSize> known{};
  for_each_lane(lanes, [&](int lane) {
    for (int other = 0; other < warpSize; ++other)
      known[other] = std::max(known[other], state.seen[lane][other]);
    known[lane] = now_;
  });
  for_each_lane(lanes, [&](int lane) { state.seen[lane] = known; });
}

void Ordering::atomic() {
  has_acquired_ = true;
  if (last_fence_ > block_start_) published_[running_.block] = last_fence_;
}

bool Ordering::is_published(const Access& earlier) const {
  const auto found = published_.find(earlier.block);
  return found != published_.end() && earlier.time < found->second;
}

}  // namespace tensorvet::cuda_host
