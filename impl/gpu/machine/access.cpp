// Loads, stores and atomics. Each checks a warp's addresses together, then its lanes' histories.

#include <cstring>

#include "gpu/machine/area.hpp"

namespace tensorvet::gpu {
namespace {

using Offsets = std::array<uint64_t, kWarpSize>;

template <class Element>
using WordOf = std::conditional_t<sizeof(Element) == 8, uint64_t, uint32_t>;

template <class Element>
Element read_as(const std::byte* bytes) {
  Element value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// As a register holds it: by its sign, if it has one.
template <class Element>
WordOf<Element> extended(Element value) {
  return value;
}

// True if the value is a new one.
template <class Element>
bool overwrite(std::byte* bytes, Element value) {
  const bool changes = read_as<Element>(bytes) != value;
  std::memcpy(bytes, &value, sizeof value);
  return changes;
}

template <class Visit>
void with_element(ptx::Type type, Visit visit) {
  switch (type.bytes) {
    case 1: return type.is_signed() ? visit(int8_t{}) : visit(uint8_t{});
    case 2: return type.is_signed() ? visit(int16_t{}) : visit(uint16_t{});
    case 4: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

template <class Visit>
[[gnu::always_inline]] inline void in_lane_order(LaneMask lanes, Visit visit) {
  if (lanes != kAllLanes) return for_each_lane(lanes, visit);
  for (int lane = 0; lane < kWarpSize; ++lane) visit(lane);
}

// Those lanes of an instruction that touch one area, and are within it.
class Batch {
 public:
  Batch(Execution& execution, Warp& warp, const Strand& strand, uint32_t bytes)
      : execution_(execution), warp_(warp), strand_(strand), op_(*strand.op), bytes_(bytes) {}

  // Calls `perform` for each batch, and returns the lanes that strayed.
  template <class Perform>
  LaneMask for_each(int address_operand, Perform perform) {
    compute_addresses(address_operand);
    LaneMask strays = 0;
    for (LaneMask rest = strand_.lanes; rest != 0; rest &= ~lanes_) {
      const int first = std::countr_zero(rest);
      area_ = area_near(execution_, warp_, strand_, addresses_[first]);
      lanes_ = is_forbidden() ? 0 : lanes_within(rest);
      if ((lanes_ >> first & 1) != 0) {
        perform();
        continue;
      }
      touch(first).report_stray();
      lanes_ = LaneMask{1} << first;
      strays |= lanes_;
    }
    return strays;
  }

  template <class Element>
  void load_weakly() {
    if (area_.shadow != nullptr) {
      // Two readers say all that a cell can keep of a broadcast.
      const LaneMask last = LaneMask{1} << (std::bit_width(lanes_) - 1);
      check_reads(is_uniform_ ? (lanes_ & -lanes_) | last : lanes_);
    }
    for (int i = 0; i < op_.results; ++i) {
      auto* __restrict result = strand_.operand<WordOf<Element>>(i);
      const std::byte* const bytes = area_.bytes + i * sizeof(Element);
      const size_t stride = area_.lane_stride;
      if (is_uniform_ && stride == 0) {
        const Element value = read_as<Element>(bytes + offsets_[std::countr_zero(lanes_)]);
        in_lane_order(lanes_, [&](int lane) { result[lane] = extended(value); });
      } else {
        in_lane_order(lanes_, [&](int lane) {
          result[lane] = extended(read_as<Element>(bytes + offsets_[lane] + stride * lane));
        });
      }
    }
  }

  template <class Element>
  void store_weakly() {
    LaneMask changing = 0;
    for (int i = 0; i < op_.count - 1; ++i) {
      const auto* values = strand_.operand<WordOf<Element>>(1 + i);
      std::byte* const bytes = area_.bytes + i * sizeof(Element);
      const size_t stride = area_.lane_stride;
      in_lane_order(lanes_, [&](int lane) {
        std::byte* const target = bytes + offsets_[lane] + stride * lane;
        const auto value = static_cast<Element>(values[lane]);
        changing |= LaneMask{overwrite(target, value)} << lane;
      });
    }
    if (area_.shadow == nullptr) return;
    note_write(changing != 0);
    check_writes(changing);
  }

  template <class Element>
  void load_strongly() {
    load_weakly<Element>();
    if (area_.shadow == nullptr) return;
    note_poll();
    for_each_lane(lanes_, [&](int lane) {
      if (const std::optional<uint64_t> older = stale_value(lane)) {
        strand_.operand<WordOf<Element>>(0)[lane] = extended(static_cast<Element>(*older));
      } else {
        observe(lane);
      }
    });
    if (op_.acquires) Ordering::acquire(warp_.order);
  }

  // `change` is given a lane's bytes, stores there, and says whether they differ now.
  template <class Change>
  void write_strongly(Change change) {
    if (area_.shadow == nullptr)
      return for_each_lane(lanes_,
                           [&](int lane) { change(lane, area_.bytes_at(offsets_[lane], lane)); });
    Ordering& ordering = execution_.machine.ordering;
    const bool is_atomic = site().is_atomic();
    if (op_.releases) ordering.release(warp_.order, lanes_, op_.scope);
    if (is_atomic) note_poll();
    const bool may_be_missed = execution_.interleaves && area_.region != nullptr && bytes_ <= 8;
    const Detector detector = make_detector();
    for (LaneMask rest = lanes_; rest != 0;) {
      const int lane =
          execution_.reverses_lanes ? std::bit_width(rest) - 1 : std::countr_zero(rest);
      rest &= ~(LaneMask{1} << lane);
      std::byte* const bytes = area_.bytes + offsets_[lane];
      uint64_t before = 0;
      if (may_be_missed) std::memcpy(&before, bytes, bytes_);
      const bool changes = change(lane, bytes);
      note_write(changes);
      if (is_atomic && site().fate != Site::Fate::discarded)
        ordering.observe(warp_.order, location_of(lane), op_.scope);
      const std::span<Cell> cells = cells_of(lane);
      if (is_atomic && !is_written(cells) && !is_an_exchange()) note_unwritten(lane);
      for (Cell& cell : cells)
        report(lane, detector.write_strongly(cell, detector.stamp_of(lane), changes));
      ordering.publish(warp_.order, location_of(lane), op_.scope, is_atomic);
      if (may_be_missed)
        execution_.overwritten[addresses_[lane]] = {detector.stamp_of(lane), before};
    }
    if (op_.acquires) Ordering::acquire(warp_.order);
  }

 private:
  void compute_addresses(int position) {
    const uint64_t offset = op_.offset;
    const uint64_t window = op_.space == Space::shared  ? kSharedWindow
                            : op_.space == Space::local ? kLocalWindow
                                                        : 0;
    const uint64_t kept = window == 0 ? UINT64_MAX : UINT32_MAX;
    const auto from = [&](const auto* bases) {
      for (int lane = 0; lane < kWarpSize; ++lane)
        addresses_[lane] = ((bases[lane] + offset) & kept) | window;
    };
    op_.has_a_wide_address ? from(strand_.operand<uint64_t>(position))
                           : from(strand_.operand<uint32_t>(position));
    // A function's own parameter has a local address.
    if (op_.space == Space::parameter && addresses_[strand_.first_lane()] >> 32 == 0) {
      for (uint64_t& address : addresses_) address |= kLocalWindow;
    }
  }

  bool is_forbidden() const {
    if (op_.kind == Op::Kind::load) return false;
    return area_.region != nullptr ? area_.region->is_read_only()
                                   : area_.address == kParameterWindow;
  }

  LaneMask lanes_within(LaneMask lanes) {
    if (area_.size < bytes_) return 0;
    const uint64_t base = area_.address;
    const uint64_t last = area_.size - bytes_;
    const uint64_t first = addresses_[std::countr_zero(lanes)];
    uint64_t signs = 0;  // The top bit is set by an offset below zero or past the last.
    uint64_t differences = 0;
    in_lane_order(lanes, [&](int lane) {
      const uint64_t offset = offsets_[lane] = addresses_[lane] - base;
      signs |= offset | (last - offset);
      differences |= addresses_[lane] ^ first;
    });
    is_uniform_ = differences == 0;
    if (signs >> 63 == 0 && ((first | differences) & (bytes_ - 1)) == 0) return lanes;
    LaneMask within = 0;
    for_each_lane(lanes, [&](int lane) {
      within |= LaneMask{offsets_[lane] <= last && addresses_[lane] % bytes_ == 0} << lane;
    });
    return within;
  }

  const Site& site() const { return execution_.machine.linker.sites()[op_.site]; }
  bool is_an_exchange() const { return op_.form == static_cast<uint8_t>(AtomicForm::exchange); }

  // Every block has the same shared addresses, and memory of its own behind them.
  uint64_t location_of(int lane) const {
    if (area_.variable == nullptr) return addresses_[lane];
    return uint64_t{1} << 63 | warp_.block->order.index << 24 |
           (area_.shadow_offset + offsets_[lane]);
  }

  Touch touch(int lane) const {
    return {execution_, warp_, strand_, area_, lane, addresses_[lane], bytes_};
  }

  Detector make_detector() const {
    Machine::State& machine = execution_.machine;
    return {machine.timeline, machine.ordering, machine.linker.sites(),
            warp_.order,      op_.site,         area_.variable != nullptr};
  }

  [[gnu::always_inline]] std::span<Cell> cells_of(int lane) const {
    const uint64_t offset = area_.shadow_offset + offsets_[lane];
    Shadow::Page& page = area_.shadow->page(offset, std::countr_zero(bytes_));
    return {&page.parts[offset % Shadow::kPageBytes >> page.cell_bits], bytes_ >> page.cell_bits};
  }

  // One written byte is enough, since copying a struct also reads its padding.
  bool is_written(std::span<const Cell> cells) const {
    return std::ranges::any_of(cells,
                               [&](const Cell& cell) { return cell.write >= area_.oldest_write; });
  }

  // Visits each lane and its cells. Neighbours mostly share a page, which is then looked up once.
  template <class Visit>
  [[gnu::always_inline]] void for_each_history(LaneMask lanes, Visit visit) const {
    const uint64_t origin = area_.shadow_offset;
    while (lanes != 0) {
      const uint64_t first = origin + offsets_[std::countr_zero(lanes)];
      Shadow::Page& page = area_.shadow->page(first, std::countr_zero(bytes_));
      const uint64_t start = first - first % Shadow::kPageBytes - origin;
      const int cell_bits = page.cell_bits;
      const size_t count = bytes_ >> cell_bits;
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

  [[gnu::flatten]] void check_reads(LaneMask lanes) const {
    const Detector detector = make_detector();
    const Horizon horizon = detector.horizon();
    const Stamp first = detector.stamp_of(0);
    const Stamp oldest_write = area_.oldest_write;
    for_each_history(lanes, [&](int lane, auto cells) {
      const Stamp now{first.bits + lane};
      bool has_a_value = false;
      for (Cell& cell : cells) {
        has_a_value |= cell.write >= oldest_write;
        if (!horizon.precedes(cell.write, now)) [[unlikely]]
          report(lane, detector.judge_read(cell, now));
        horizon.record_read(cell, now);
      }
      if (!has_a_value) [[unlikely]]
        note_unwritten(lane);
    });
  }

  [[gnu::flatten]] void check_writes(LaneMask changing) const {
    const Detector detector = make_detector();
    const Horizon horizon = detector.horizon();
    const Stamp first = detector.stamp_of(0);
    for_each_history(lanes_, [&](int lane, auto cells) {
      const Stamp now{first.bits + lane};
      for (Cell& cell : cells) {
        if (!horizon.precedes(cell, now)) [[unlikely]]
          report(lane, detector.judge_write(cell, now, (changing >> lane & 1) != 0));
        horizon.record_write(cell, now);
      }
    });
  }

  [[gnu::noinline]] void report(int lane, Race race) const {
    if (race) touch(lane).report(race);
  }

  [[gnu::noinline]] void note_unwritten(int lane) const { touch(lane).note_unwritten(); }

  void note_write(bool changes) {
    execution_.changes += changes;
    if (area_.region != nullptr) area_.region->has_a_kernels_writes = true;
  }

  void note_poll() {
    if (site().fate != Site::Fate::polls) return;
    warp_.has_polled = true;
    execution_.polls_the_host =
        area_.region != nullptr && area_.region->space > Region::Space::constant;
  }

  void observe(int lane) {
    Ordering& ordering = execution_.machine.ordering;
    if (site().fate == Site::Fate::discarded) return;
    ordering.observe(warp_.order, location_of(lane), op_.scope);
    const Stamp write = cells_of(lane).front().write;
    if ((site().fate == Site::Fate::polls || op_.acquires) && write >= area_.oldest_write)
      ordering.observe_write(warp_.order, write);
  }

  // The first relaxed read after another block's write may miss it, unless that block has fenced.
  std::optional<uint64_t> stale_value(int lane) {
    if (execution_.overwritten.empty()) return std::nullopt;
    const auto node = execution_.overwritten.extract(addresses_[lane]);
    if (node.empty() || op_.acquires || op_.results > 1) return std::nullopt;
    const Stamp write = node.mapped().write;
    Ordering& ordering = execution_.machine.ordering;
    const bool is_stale =
        std::ranges::all_of(cells_of(lane),
                            [&](const Cell& cell) { return cell.write == write; }) &&
        ordering.block_of(write) != warp_.block->order.index && !ordering.has_fenced_since(write) &&
        ordering.relation(write, warp_.order, lane) == Ordering::Relation::unordered;
    return is_stale ? std::optional(node.mapped().older_value) : std::nullopt;
  }

  Execution& execution_;
  Warp& warp_;
  const Strand& strand_;
  const Op& op_;
  uint32_t bytes_;
  Offsets addresses_;

  Area area_;
  LaneMask lanes_ = 0;
  Offsets offsets_;
  bool is_uniform_ = false;
};

template <class Element>
void clear_results(const Strand& strand, LaneMask lanes) {
  for_each_lane(lanes, [&](int lane) {
    for (int i = 0; i < strand.op->results; ++i) strand.operand<WordOf<Element>>(i)[lane] = 0;
  });
}

template <class Element>
Element updated(const Strand& strand, int lane, Element old) {
  using Word = WordOf<Element>;
  const Op& op = *strand.op;
  const auto value = static_cast<Element>(strand.operand<Word>(2)[lane]);
  strand.operand<Word>(1)[lane] = extended(old);
  switch (static_cast<AtomicForm>(op.form)) {
    case AtomicForm::exchange: return value;
    case AtomicForm::compare_and_swap: return old == value ? strand.operand<Word>(4)[lane] : old;
    case AtomicForm::increment: return old >= value ? 0 : old + 1;
    case AtomicForm::decrement: return old == 0 || old > value ? value : old - 1;
    default:
      op.run(strand.frame->banks, op.operands.data(), LaneMask{1} << lane, op.mode);
      return strand.operand<Word>(0)[lane];
  }
}

}  // namespace

void load(Execution& execution, Warp& warp, const Strand& strand) {
  const Op& op = *strand.op;
  Batch batch(execution, warp, strand, op.type.bytes * op.results);
  with_element(op.type, [&]<class Element>(Element) {
    clear_results<Element>(strand, batch.for_each(op.results, [&] {
      op.scope == Scope::none ? batch.load_weakly<Element>() : batch.load_strongly<Element>();
    }));
  });
}

void store(Execution& execution, Warp& warp, const Strand& strand) {
  const Op& op = *strand.op;
  Batch batch(execution, warp, strand, op.type.bytes * (op.count - 1));
  with_element({.bytes = op.type.bytes}, [&]<class Element>(Element) {
    batch.for_each(0, [&] {
      if (op.scope == Scope::none) return batch.store_weakly<Element>();
      batch.write_strongly([&](int lane, std::byte* bytes) {
        bool changes = false;
        for (int i = 1; i < op.count; ++i, bytes += sizeof(Element))
          changes |= overwrite<Element>(bytes, strand.operand<WordOf<Element>>(i)[lane]);
        return changes;
      });
    });
  });
}

void update(Execution& execution, Warp& warp, const Strand& strand) {
  Batch batch(execution, warp, strand, strand.op->type.bytes);
  with_element({.bytes = strand.op->type.bytes}, [&]<class Element>(Element) {
    clear_results<Element>(strand, batch.for_each(3, [&] {
      batch.write_strongly([&](int lane, std::byte* bytes) {
        return overwrite(bytes, updated(strand, lane, read_as<Element>(bytes)));
      });
    }));
  });
}

}  // namespace tensorvet::gpu
