// Loads, stores and atomics.

#include "gpu/machine/instructions/batch.hpp"

namespace tensorvet::gpu {
namespace {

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

// One instruction, between its registers and memory.
class RegisterAccess {
 public:
  RegisterAccess(Execution& execution, Warp& warp, const Strand& strand, uint32_t elements,
                 int address_operand)
      : execution_(execution),
        warp_(warp),
        strand_(strand),
        op_(*strand.op),
        batch_(execution, warp,
               {.site = op_.site,
                .space = op_.space,
                .bytes = op_.type.bytes * elements,
                .writes = op_.kind != Op::Kind::load,
                .frame = strand.frame},
               addresses_) {
    compute_addresses(address_operand);
  }

  // Calls `perform` for each batch, and returns the lanes that strayed.
  template <class Perform>
  LaneMask for_each(Perform perform) {
    return batch_.for_each(strand_.lanes, perform);
  }

  template <class Element>
  void load_weakly() {
    const Area& area = batch_.area();
    const LaneMask lanes = batch_.lanes();
    if (area.shadow != nullptr) {
      // Two readers say all that a cell can keep of a broadcast.
      const LaneMask last = LaneMask{1} << (std::bit_width(lanes) - 1);
      batch_.check_reads(batch_.is_uniform() ? (lanes & -lanes) | last : lanes);
    }
    for (int i = 0; i < op_.results; ++i) {
      auto* __restrict result = strand_.operand<WordOf<Element>>(i);
      const std::byte* const bytes = area.bytes + i * sizeof(Element);
      const size_t stride = area.lane_stride;
      if (batch_.is_uniform() && stride == 0) {
        const auto value = read_as<Element>(bytes + batch_.offset_of(std::countr_zero(lanes)));
        in_lane_order(lanes, [&](int lane) { result[lane] = extended(value); });
      } else {
        in_lane_order(lanes, [&](int lane) {
          result[lane] = extended(read_as<Element>(bytes + batch_.offset_of(lane) + stride * lane));
        });
      }
    }
  }

  template <class Element>
  void store_weakly() {
    const Area& area = batch_.area();
    LaneMask changing = 0;
    for (int i = 0; i < op_.count - 1; ++i) {
      const auto* values = strand_.operand<WordOf<Element>>(1 + i);
      std::byte* const bytes = area.bytes + i * sizeof(Element);
      const size_t stride = area.lane_stride;
      in_lane_order(batch_.lanes(), [&](int lane) {
        std::byte* const target = bytes + batch_.offset_of(lane) + stride * lane;
        const auto value = static_cast<Element>(values[lane]);
        changing |= LaneMask{overwrite(target, value)} << lane;
      });
    }
    if (area.shadow != nullptr) batch_.check_writes(changing);
  }

  template <class Element>
  void load_strongly() {
    load_weakly<Element>();
    if (batch_.area().shadow == nullptr) return;
    note_poll();
    for_each_lane(batch_.lanes(), [&](int lane) {
      if (const std::optional<uint64_t> older = stale_value(lane)) {
        strand_.operand<WordOf<Element>>(0)[lane] = extended(static_cast<Element>(*older));
      } else {
        observe(lane);
      }
    });
    if (op_.acquires) Ordering::acquire(warp_.order);
  }

  template <class Change>
  void write_strongly(Change change) {
    const bool is_seen = batch_.area().shadow != nullptr;
    const bool is_atomic = batch_.site().is_atomic();
    if (is_seen && op_.releases)
      execution_.machine.ordering.release(warp_.order, batch_.lanes(), op_.scope);
    if (is_seen && is_atomic) note_poll();
    batch_.write_strongly(change,
                          is_atomic && op_.form != static_cast<uint8_t>(AtomicForm::exchange));
    if (is_seen && op_.acquires) Ordering::acquire(warp_.order);
  }

 private:
  void compute_addresses(int position) {
    const uint64_t offset = op_.offset;
    const uint64_t window = window_of(op_.space);
    const uint64_t kept = window == 0 ? UINT64_MAX : UINT32_MAX;
    const auto from = [&](const auto* bases) {
      for (int lane = 0; lane < kWarpSize; ++lane)
        addresses_[lane] = ((bases[lane] + offset) & kept) | window;
    };
    op_.has_a_wide_address ? from(strand_.operand<uint64_t>(position))
                           : from(strand_.operand<uint32_t>(position));
    // A function's own parameter has a local address, and no such one lies in the first stretch.
    const uint64_t first = addresses_[strand_.first_lane()];
    if (op_.space == Space::parameter && first >> 32 == 0) {
      const uint64_t own = first >> (kStretchBits - 1) == 0 ? kParameterWindow : kLocalWindow;
      for (uint64_t& address : addresses_) address |= own;
    }
  }

  void note_poll() {
    if (batch_.site().fate != Site::Fate::polls) return;
    const Region* region = batch_.area().region;
    warp_.has_polled = true;
    execution_.polls_the_host = region != nullptr && region->is_seen_by_the_host();
  }

  void observe(int lane) {
    Ordering& ordering = execution_.machine.ordering;
    const Site::Fate fate = batch_.site().fate;
    if (fate == Site::Fate::discarded) return;
    ordering.observe(warp_.order, batch_.location_of(lane), op_.scope);
    const Stamp write = batch_.cells_of(lane).front().write;
    if ((fate == Site::Fate::polls || op_.acquires) && write >= batch_.area().oldest_write)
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
        std::ranges::all_of(batch_.cells_of(lane),
                            [&](const Cell& cell) { return cell.write == write; }) &&
        ordering.block_of(write) != warp_.block->order.index && !ordering.has_fenced_since(write) &&
        ordering.relation(write, warp_.order, lane) == Ordering::Relation::unordered;
    return is_stale ? std::optional(node.mapped().older_value) : std::nullopt;
  }

  Execution& execution_;
  Warp& warp_;
  const Strand& strand_;
  const Op& op_;
  Addresses addresses_;
  Batch batch_;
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
  RegisterAccess access(execution, warp, strand, op.results, op.results);
  with_element(op.type, [&]<class Element>(Element) {
    clear_results<Element>(strand, access.for_each([&] {
      op.scope == Scope::none ? access.load_weakly<Element>() : access.load_strongly<Element>();
    }));
  });
}

void store(Execution& execution, Warp& warp, const Strand& strand) {
  const Op& op = *strand.op;
  RegisterAccess access(execution, warp, strand, op.count - 1, 0);
  with_element({.bytes = op.type.bytes}, [&]<class Element>(Element) {
    access.for_each([&] {
      if (op.scope == Scope::none) return access.store_weakly<Element>();
      access.write_strongly([&](int lane, std::byte* bytes) {
        bool changes = false;
        for (int i = 1; i < op.count; ++i, bytes += sizeof(Element))
          changes |= overwrite<Element>(bytes, strand.operand<WordOf<Element>>(i)[lane]);
        return changes;
      });
    });
  });
}

void update(Execution& execution, Warp& warp, const Strand& strand) {
  RegisterAccess access(execution, warp, strand, 1, 3);
  with_element({.bytes = strand.op->type.bytes}, [&]<class Element>(Element) {
    clear_results<Element>(strand, access.for_each([&] {
      access.write_strongly([&](int lane, std::byte* bytes) {
        return overwrite(bytes, updated(strand, lane, read_as<Element>(bytes)));
      });
    }));
  });
}

}  // namespace tensorvet::gpu
