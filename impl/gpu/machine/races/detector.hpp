#pragma once

#include <map>

#include "gpu/machine/races/ordering.hpp"

namespace tensorvet::gpu {

// The sites of every function, numbered so that a stamp can name one.
class Sites {
 public:
  static constexpr uint32_t kHostRead = 0;
  static constexpr uint32_t kHostWrite = 1;

  Sites();
  uint32_t number_of(const Site& site);
  const Site& operator[](uint32_t number) const { return *sites_[number]; }

 private:
  std::map<Site, uint32_t> numbers_;
  std::vector<const Site*> sites_;
};

struct Race {
  Stamp earlier;  // Zero for no race.
  bool is_harmless = false;

  explicit operator bool() const { return earlier.bits != 0; }
};

// Checks one instruction's accesses against their cells, and records them there.
class Detector {
 public:
  Detector(const Timeline& timeline, Ordering& ordering, const Sites& sites, const WarpOrder& warp,
           uint32_t site, bool is_shared)
      : ordering_(ordering),
        sites_(sites),
        warp_(warp),
        is_shared_(is_shared),
        first_lane_(Stamp::of(timeline.now(), site, warp.number * kWarpSize).bits),
        settled_(Stamp::of(is_shared ? warp.block->barrier : timeline.settled()).bits),
        launch_(Stamp::of(timeline.task_begin()).bits),
        turn_(is_shared ? 0 : Stamp::of(warp.block->turn).bits),
        barrier_(Stamp::of(warp.block->barrier).bits),
        meeting_(Stamp::of(warp.whole_meeting).bits) {}

  Stamp stamp_of(int lane) const { return {first_lane_ + lane}; }

  // Sure of most accesses, at the cost of a few comparisons.
  [[gnu::always_inline]] bool plainly_precedes(Stamp earlier, Stamp now) const {
    if (earlier.bits < settled_) return true;
    const uint32_t apart = Stamp{earlier.bits ^ now.bits}.thread();
    return earlier.bits >= turn_ && (apart == 0 || earlier.bits < barrier_ ||
                                     (apart < kWarpSize && earlier.bits < meeting_));
  }

  [[gnu::always_inline]] Race read(Cell& cell, Stamp now) const {
    const Race race = plainly_precedes(cell.write, now) ? Race{} : judge(cell, cell.write, now);
    // Of several readers, keep two that no one writer's warp could be ordered after.
    if (plainly_precedes(cell.first_read, now)) {
      cell.first_read = now;
    } else if (!shares_a_warp(cell.first_read, now) || shares_a_warp(cell.second_read, now) ||
               plainly_precedes(cell.second_read, now)) {
      cell.second_read = now;
    }
    return race;
  }

  // Of a weak write. `changes` says that it stores another value than is there.
  [[gnu::always_inline]] Race write(Cell& cell, Stamp now, bool changes) const {
    const bool is_plain = plainly_precedes(cell.write, now) &&
                          plainly_precedes(cell.first_read, now) &&
                          plainly_precedes(cell.second_read, now);
    const Race race = is_plain ? Race{} : judge_write(cell, now, changes);
    cell = {now, {}, cell.first_read.bits >= launch_ ? kWasCached : Stamp{}};
    return race;
  }

  Race write_strongly(Cell& cell, Stamp now, bool changes) const;

 private:
  // In place of a second read: a cache may still hold the value from before the write.
  static constexpr Stamp kWasCached{1};

  static bool shares_a_warp(Stamp a, Stamp b) {
    return Stamp{a.bits ^ b.bits}.thread() < kWarpSize;
  }

  Race judge(const Cell& cell, Stamp earlier, Stamp now) const;
  Race judge_write(const Cell& cell, Stamp now, bool changes) const;
  bool may_overlap(const Cell& cell, Stamp earlier, Stamp now) const;

  Ordering& ordering_;
  const Sites& sites_;
  const WarpOrder& warp_;
  bool is_shared_;
  uint64_t first_lane_;

  // Times, as the bits of the first stamp that each has.
  uint64_t settled_;
  uint64_t launch_;
  uint64_t turn_;
  uint64_t barrier_;
  uint64_t meeting_;
};

}  // namespace tensorvet::gpu
