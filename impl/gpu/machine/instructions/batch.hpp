#pragma once

#include <cstring>

#include "gpu/machine/area.hpp"

namespace tensorvet::gpu {

// Those lanes of an access that touch one area, and are within it. It checks their addresses
// together, and then their histories.
class Batch {
 public:
  Batch(Execution& execution, Warp& warp, const Access& access, const Addresses& addresses)
      : execution_(execution), warp_(warp), access_(access), addresses_(addresses) {}

  // Calls `perform` for each batch, and returns the lanes that strayed.
  template <class Perform>
  LaneMask for_each(LaneMask all, Perform perform) {
    LaneMask strays = 0;
    for (LaneMask rest = all; rest != 0; rest &= ~lanes_) {
      const int first = std::countr_zero(rest);
      area_ = area_near(execution_, *warp_.block, access_, addresses_[first]);
      lanes_ = is_forbidden() ? 0 : lanes_within(rest);
      if ((lanes_ >> first & 1) != 0) {
        if (area_.needs_preparing) [[unlikely]]
          prepare();
        perform();
        continue;
      }
      touch(first).report_stray();
      lanes_ = LaneMask{1} << first;
      strays |= lanes_;
    }
    return strays;
  }

  const Area& area() const { return area_; }
  LaneMask lanes() const { return lanes_; }
  bool is_uniform() const { return is_uniform_; }
  uint64_t offset_of(int lane) const { return offsets_[lane]; }
  std::byte* bytes_of(int lane) const { return area_.bytes_at(offsets_[lane], lane); }
  const Site& site() const { return execution_.machine.linker.sites()[access_.site]; }
  int thread_lane(int lane) const { return access_.actor < 0 ? lane : access_.actor; }

  Touch touch(int lane) const {
    return {execution_, warp_, access_, area_, thread_lane(lane), addresses_[lane]};
  }

  Detector make_detector() const {
    Machine::State& machine = execution_.machine;
    return {machine.timeline, machine.ordering, machine.linker.sites(),
            warp_.order,      access_.site,     area_.variable != nullptr};
  }

  // Every block has the same shared addresses, and memory of its own behind them.
  uint64_t location_of(int lane) const {
    if (area_.variable == nullptr) return addresses_[lane];
    return uint64_t{1} << 63 | area_.owner->order.index << 24 |
           (area_.shadow_offset + offsets_[lane]);
  }

  [[gnu::always_inline]] std::span<Cell> cells_of(int lane) const {
    const uint64_t offset = area_.shadow_offset + offsets_[lane];
    Shadow::Page& page = area_.shadow->page(offset, std::countr_zero(access_.bytes));
    return {&page.parts[offset % Shadow::kPageBytes >> page.cell_bits],
            access_.bytes >> page.cell_bits};
  }

  // Visits each lane and its cells. Neighbours mostly share a page, which is then looked up once.
  template <class Visit>
  [[gnu::always_inline]] void for_each_history(LaneMask lanes, Visit visit) const {
    const uint64_t origin = area_.shadow_offset;
    const uint32_t bytes = access_.bytes;
    while (lanes != 0) {
      const uint64_t first = origin + offsets_[std::countr_zero(lanes)];
      Shadow::Page& page = area_.shadow->page(first, std::countr_zero(bytes));
      const uint64_t start = first - first % Shadow::kPageBytes - origin;
      const int cell_bits = page.cell_bits;
      const size_t count = bytes >> cell_bits;
      Cell* const cells = page.parts.data();
      const auto visit_page = [&](auto extent) {
        for (; lanes != 0; lanes &= lanes - 1) {
          const int lane = std::countr_zero(lanes);
          const uint64_t offset = offsets_[lane] - start;
          if (offset >= Shadow::kPageBytes) return;
          visit(lane, std::span<Cell, extent>(cells + (offset >> cell_bits), count));
        }
      };
      count == 1 ? visit_page(std::integral_constant<size_t, 1>())
                 : visit_page(std::integral_constant<size_t, std::dynamic_extent>());
    }
  }

  // These two also record the accesses. `changing` are the lanes that store a new value.
  void check_reads(LaneMask lanes) const;
  void check_writes(LaneMask changing) const;

  // `change` is given a lane's bytes, stores there, and says whether they differ now.
  template <class Change>
  void write_strongly(Change change, bool needs_a_value) {
    if (area_.shadow == nullptr)
      return for_each_lane(lanes_, [&](int lane) { change(lane, bytes_of(lane)); });
    const Detector detector = make_detector();
    const bool may_be_missed =
        execution_.interleaves && area_.region != nullptr && access_.bytes <= 8;
    for (LaneMask rest = lanes_; rest != 0;) {
      const int lane =
          execution_.reverses_lanes ? std::bit_width(rest) - 1 : std::countr_zero(rest);
      rest &= ~(LaneMask{1} << lane);
      std::byte* const bytes = area_.bytes + offsets_[lane];
      uint64_t before = 0;
      if (may_be_missed) std::memcpy(&before, bytes, access_.bytes);
      check_strong_write(detector, lane, change(lane, bytes), needs_a_value);
      if (may_be_missed)
        execution_.overwritten[addresses_[lane]] = {detector.stamp_of(thread_lane(lane)), before};
    }
  }

  [[gnu::noinline]] void report(int lane, Race race) const;
  [[gnu::noinline]] void note_unwritten(int lane) const;

 private:
  bool is_forbidden() const {
    if (!access_.writes) return false;
    return area_.region != nullptr ? area_.region->is_read_only()
                                   : area_.address == kParameterWindow;
  }

  LaneMask lanes_within(LaneMask lanes) {
    const uint32_t bytes = access_.bytes;
    if (area_.size < bytes) return 0;
    const uint64_t base = area_.address;
    const uint64_t last = area_.size - bytes;
    const uint64_t first = addresses_[std::countr_zero(lanes)];
    const uint64_t* __restrict addresses = addresses_.data();
    uint64_t signs = 0;  // The top bit is set by an offset below zero or past the last.
    uint64_t differences = 0;
    in_lane_order(lanes, [&](int lane) {
      const uint64_t offset = offsets_[lane] = addresses[lane] - base;
      signs |= offset | (last - offset);
      differences |= addresses[lane] ^ first;
    });
    is_uniform_ = differences == 0;
    if (signs >> 63 == 0 && ((first | differences) & (bytes - 1)) == 0) return lanes;
    LaneMask within = 0;
    for_each_lane(lanes, [&](int lane) {
      within |= LaneMask{offsets_[lane] <= last && addresses[lane] % bytes == 0} << lane;
    });
    return within;
  }

  void prepare() const;
  void check_strong_write(const Detector& detector, int lane, bool changes,
                          bool needs_a_value) const;
  void note_write(bool changes) const;

  Execution& execution_;
  Warp& warp_;
  Access access_;
  const Addresses& addresses_;

  Area area_;
  LaneMask lanes_ = 0;
  Addresses offsets_;
  bool is_uniform_ = false;
};

inline void copy_row(std::byte* to, const std::byte* from, uint32_t bytes) {
  bytes == kRowBytes ? std::memcpy(to, from, kRowBytes) : std::memcpy(to, from, bytes);
}

inline bool is_same_row(const std::byte* a, const std::byte* b, uint32_t bytes) {
  return (bytes == kRowBytes ? std::memcmp(a, b, kRowBytes) : std::memcmp(a, b, bytes)) == 0;
}

// Between memory and a buffer. A row that strays reads zeros.
void read_rows(Execution& execution, Warp& warp, Access access, const Rows& rows, std::byte* data);
void write_rows(Execution& execution, Warp& warp, Access access, const Rows& rows,
                const std::byte* data);

}  // namespace tensorvet::gpu
