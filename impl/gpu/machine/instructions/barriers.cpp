#include "base/text.hpp"
#include "gpu/machine/execution.hpp"

namespace tensorvet::gpu {
namespace {

// Positions among the operands.
constexpr int kReduction = 0;
constexpr int kBarrierNumber = 1;
constexpr int kThreadCount = 2;
constexpr int kVote = 3;

uint32_t uniform(const Strand& strand, int position) {
  return strand.operand<uint32_t>(position)[strand.first_lane()];
}

template <class Visit>
void for_each_waiter(Block& block, uint32_t warps, Visit visit) {
  for_each_lane(warps, [&](int number) {
    for (Strand& strand : block.warps[number].strands) visit(block.warps[number], strand);
  });
}

// The compiler may copy a barrier, so only the source tells two apart.
void require_one_barrier(Execution& execution, Block& block, uint32_t warps) {
  const Warp& first_warp = block.warps[std::countr_zero(warps)];
  const Strand& first = first_warp.strands.front();
  Reporter& reporter = execution.machine.reporter;
  for_each_waiter(block, warps, [&](const Warp& warp, const Strand& strand) {
    if (strand.op == first.op || !strand.op->is_aligned || !first.op->is_aligned ||
        strand.place() == first.place() || !reporter.is_new("a divergent barrier", 0))
      return;
    const auto waiter = [&](const Warp& its_warp, const Strand& each) {
      return formatted(
          "{} waits at the barrier at {}",
          reporter.thread_text(its_warp.thread_of(each.first_lane()), block.order.index),
          each.place());
    };
    reporter.report(Fault::Kind::race, "a divergent barrier",
                    formatted("a barrier is divergent: {}, and {}", waiter(first_warp, first),
                              waiter(warp, strand)));
  });
}

void reduce_votes(Block& block, uint32_t warps) {
  uint32_t threads = 0;
  uint32_t ayes = 0;
  for_each_waiter(block, warps, [&](const Warp&, const Strand& strand) {
    threads += std::popcount(strand.lanes);
    for_each_lane(strand.lanes, [&](int lane) { ayes += strand.operand<uint32_t>(kVote)[lane]; });
  });
  for_each_waiter(block, warps, [&](const Warp&, const Strand& strand) {
    const auto form = static_cast<BarrierForm>(strand.op->form);
    const uint32_t result = form == BarrierForm::count ? ayes
                            : form == BarrierForm::all ? ayes == threads
                                                       : ayes > 0;
    for_each_lane(strand.lanes,
                  [&](int lane) { strand.operand<uint32_t>(kReduction)[lane] = result; });
  });
}

void open_if_full(Execution& execution, Block& block, Barrier& barrier) {
  const uint32_t needed = barrier.expected == 0 ? block.live_warps : barrier.expected;
  if (barrier.arrivals == 0 || barrier.arrivals < needed) return;
  const Barrier full = std::exchange(barrier, {});
  if (full.waiting_warps == 0) return;
  require_one_barrier(execution, block, full.waiting_warps);
  const Op& op = *block.warps[std::countr_zero(full.waiting_warps)].strands.front().op;
  if (op.form >= static_cast<uint8_t>(BarrierForm::count)) reduce_votes(block, full.waiting_warps);

  std::array<WarpOrder*, kWarpSize> orders{};
  size_t count = 0;
  for_each_lane(full.waiting_warps,
                [&](int number) { orders[count++] = &block.warps[number].order; });
  Ordering& ordering = execution.machine.ordering;
  for (size_t i = 0; i < count && full.arrived != 0; ++i) ordering.depart(*orders[i], full.arrived);
  // A warp that only arrived may have gone on, and exited.
  if (count == block.live_warps && count == full.arrivals)
    ordering.pass_barrier(std::span(orders).first(count));
  for_each_waiter(block, full.waiting_warps, [](const Warp&, Strand& strand) {
    strand = {strand.op + 1, strand.frame, strand.lanes};
  });
}

Barrier& count_arrival(Execution& execution, Warp& warp, const Strand& strand) {
  Barrier& barrier = warp.block->barriers[uniform(strand, kBarrierNumber) % Block::kBarriers];
  ++barrier.arrivals;
  barrier.expected = (uniform(strand, kThreadCount) + kWarpSize - 1) / kWarpSize;
  if (barrier.expected != 0)
    barrier.arrived = execution.machine.ordering.arrive(warp.order, barrier.arrived);
  return barrier;
}

// A warp arrives when all its live lanes have.
void arrive_if_whole(Execution& execution, Warp& warp) {
  LaneMask waiting = 0;
  for (const Strand& strand : warp.strands) {
    if (strand.state == Strand::State::at_barrier &&
        uniform(strand, kBarrierNumber) == uniform(warp.strands.front(), kBarrierNumber))
      waiting |= strand.lanes;
  }
  if (waiting == 0 || waiting != warp.alive) return;
  Barrier& barrier = count_arrival(execution, warp, warp.strands.front());
  barrier.waiting_warps |= uint32_t{1} << warp.order.number;
  open_if_full(execution, *warp.block, barrier);
}

}  // namespace

void reach_barrier(Execution& execution, Warp& warp, const Strand& strand) {
  warp.has_met_a_barrier = true;
  if (strand.op->form != static_cast<uint8_t>(BarrierForm::arrive)) {
    warp.strands.push_back({strand.op, strand.frame, strand.lanes, Strand::State::at_barrier});
    return arrive_if_whole(execution, warp);
  }
  if ((strand.lanes >> std::countr_zero(warp.alive) & 1) != 0)
    open_if_full(execution, *warp.block, count_arrival(execution, warp, strand));
  warp.strands.push_back({strand.op + 1, strand.frame, strand.lanes});
}

// A thread that has exited counts as having reached every barrier.
void finish_barriers(Execution& execution, Warp& warp) {
  if (warp.alive != 0) return arrive_if_whole(execution, warp);
  for (Barrier& barrier : warp.block->barriers) open_if_full(execution, *warp.block, barrier);
}

}  // namespace tensorvet::gpu
