#include "gpu/machine/scheduling/residents.hpp"

#include "base/text.hpp"
#include "gpu/machine/area.hpp"
#include "gpu/machine/scheduling/picker.hpp"

namespace tensorvet::gpu {
namespace {

// Starting a warp takes about as long as this many instructions.
constexpr uint64_t kStepsOfAStart = 4;

// The first strand in that state. Its warp is null if there is none.
std::pair<const Warp*, const Strand*> first_in(Block& block, Strand::State state) {
  for (const Warp& warp : block.warps_in_use()) {
    const auto found = std::ranges::find(warp.strands, state, &Strand::state);
    if (found != warp.strands.end()) return {&warp, &*found};
  }
  return {};
}

bool wakes_next_turn(const Strand& strand) {
  return strand.state == Strand::State::resting || strand.state == Strand::State::blocked;
}

std::string what_is_missing(const Mbarrier& barrier) {
  Strings missing;
  if (barrier.pending > 0) missing.push_back("lacks " + counted(barrier.pending, "arrival"));
  if (barrier.bytes > 0) missing.push_back("lacks " + counted(barrier.bytes, "byte"));
  if (barrier.bytes < 0)
    missing.push_back(
        formatted("has had {} more than it expects", counted(-barrier.bytes, "byte")));
  return formatted("whose phase {} {}", barrier.phase, joined(missing, " and "));
}

std::string_view activity_of(const Strand& strand) {
  switch (strand.state) {
    case Strand::State::at_barrier: return "waits at the barrier";
    case Strand::State::in_collective:
    case Strand::State::converging: return "waits for its warp";
    case Strand::State::blocked:
      return strand.op->kind == Op::Kind::mbarrier ? "uses an mbarrier that is not initialized"
             : strand.op->kind == Op::Kind::group  ? "waits for its warpgroup"
                                                   : "waits at the cluster's barrier";
    default: return "is in the loop";
  }
}

}  // namespace

Residents::Residents(Execution& execution)
    : execution_(execution),
      machine_(execution.machine),
      launch_(execution.launch),
      warp_count_((launch_.block.count() + kWarpSize - 1) / kWarpSize) {
  Permutation warps = Permutation::seeded(warp_count_, machine_.session.seed, execution.random);
  for (uint32_t i = 0; i < warp_count_; ++i) warp_order_[i] = warps.take();
}

Cluster& Residents::fresh_cluster() {
  if (made_ == machine_.clusters.size()) machine_.clusters.emplace_back();
  Cluster& cluster = machine_.clusters[made_++];
  cluster.size = launch_.cluster_size().count();
  if (cluster.blocks.size() < cluster.size) cluster.blocks.resize(cluster.size);
  uint32_t rank = 0;
  for (Block& block : cluster.blocks_in_use()) {
    block.cluster = &cluster;
    block.rank = rank++;
    block.warp_count = warp_count_;
    if (block.warps.size() < warp_count_) block.warps.resize(warp_count_);
    block.shared.resize(execution_.kernel.shared.dynamic_offset + launch_.dynamic_shared_bytes);
    block.shadow = Shadow(block.shared.size());
  }
  return cluster;
}

void Residents::admit(uint64_t index) {
  if (spare_.empty()) spare_.push_back(&fresh_cluster());
  Cluster& cluster = *all_.emplace_back(spare_.back());
  spare_.pop_back();
  cluster = {std::move(cluster.blocks), cluster.size, index, execution_.steps};
  const Dim3 size = launch_.cluster_size();
  const Dim3 corner = coordinates(index, launch_.clusters());
  const uint64_t birth = machine_.timeline.tick();
  for (Block& block : cluster.blocks_in_use()) {
    const Dim3 within = coordinates(block.rank, size);
    const Dim3 at = block.index = {corner.x * size.x + within.x, corner.y * size.y + within.y,
                                   corner.z * size.z + within.z};
    block.order = {.index = (uint64_t{at.z} * launch_.grid.y + at.y) * launch_.grid.x + at.x,
                   .cluster = index,
                   .birth = birth,
                   .is_alone = cluster.size == 1,
                   .barrier = birth,
                   .turn = birth};
    begin_block(block);
  }
  execution_.idle_rounds = 0;
}

void Residents::begin_block(Block& block) {
  block.live_warps = warp_count_;
  block.barriers = {};
  block.mbarriers.clear();
  block.visits.clear();
  block.open_races.clear();
  block.has_met_its_cluster = block.has_finished = false;
  // A large number of either sign, or NaN, so that a use shows.
  const std::array<uint8_t, 3> fillers{kUnwrittenByte, kUnwrittenByte & 0x7f, 0xff};
  std::ranges::fill(block.shared, std::byte{fillers[machine_.session.seed % fillers.size()]});
  for (uint32_t number = 0; number < warp_count_; ++number) {
    Warp& warp = block.warps[number];
    const uint64_t threads = launch_.block.count() - uint64_t{number} * kWarpSize;
    warp.block = &block;
    warp.order = {.block = &block.order, .number = number, .met = std::move(warp.order.met)};
    warp.alive = threads >= kWarpSize ? kAllLanes : (LaneMask{1} << threads) - 1;
    warp.in_collective = warp.loops = warp.at_cluster_barrier = warp.past_cluster_barrier = 0;
    warp.has_polled = warp.has_just_waited = warp.has_met_a_barrier = false;
    warp.awaited = nullptr;
    warp.changes_at_last_loop = 0;
    warp.groups.reset();
    warp.accumulators.clear();
    Frame& frame = execution_.open_frame(*execution_.kernel.routine, warp.alive);
    if (!frame.code().prefetch_users.empty())
      warp.entries.assign(frame.code().block_starts.size(), 0);
    warp.strands = {{frame.code().ops.data(), &frame, warp.alive}};
  }
  execution_.steps += kStepsOfAStart * warp_count_;
}

void Residents::run_a_round() {
  for (size_t next = 0; next < all_.size();) {
    const std::span<Block> blocks = all_[next]->blocks_in_use();
    for (size_t i = 0; i < blocks.size(); ++i)
      take_turn(blocks[execution_.reverses_lanes ? blocks.size() - 1 - i : i]);
    if (!std::ranges::all_of(blocks, &Block::has_finished)) {
      ++next;
      continue;
    }
    machine_.share.blocks_run += blocks.size();
    spare_.push_back(all_[next]);
    all_.erase(all_.begin() + static_cast<ptrdiff_t>(next));
  }
}

void Residents::take_turn(Block& block) {
  if (block.has_finished) return;
  machine_.ordering.resume(block.order);
  for (Warp& warp : block.warps_in_use()) {
    for (Strand& strand : warp.strands) {
      if (wakes_next_turn(strand)) strand.state = Strand::State::ready;
    }
  }
  do {
    for (uint32_t i = 0; i < warp_count_; ++i) run_warp(execution_, block.warps[warp_order_[i]]);
  } while (first_in(block, Strand::State::ready).first != nullptr);
  if (block.live_warps == 0) {
    land_the_rest(execution_, block);
    close_races(execution_, block);
    check_visits(execution_, block);
    block.has_finished = true;
  } else if (std::ranges::none_of(block.warps_in_use(), [](const Warp& warp) {
               return std::ranges::any_of(warp.strands, wakes_next_turn);
             })) {
    report_deadlock(block);
  }
}

std::vector<uint64_t> Residents::abandon() {
  std::vector<uint64_t> blocks;
  for (Cluster* cluster : std::exchange(all_, {})) {
    for (const Block& block : cluster->blocks_in_use()) blocks.push_back(block.order.index);
    spare_.push_back(cluster);
  }
  machine_.spare_every_frame();
  return blocks;
}

uint64_t Residents::state_hash() const {
  uint64_t hash = 0;
  for (Cluster* cluster : all_) {
    for (Block& block : cluster->blocks_in_use()) {
      for (const Warp& warp : block.warps_in_use()) {
        for (const Strand& strand : warp.strands) {
          hash += mix(std::bit_cast<uintptr_t>(strand.op) ^ strand.lanes,
                      std::bit_cast<uintptr_t>(&warp));
          for (const Frame* frame = strand.frame; frame != nullptr; frame = frame->caller) {
            hash += std::hash<std::string_view>()(
                {reinterpret_cast<const char*>(frame->storage.data()), frame->bytes()});
          }
        }
      }
    }
  }
  return hash;
}

std::string Residents::whereabouts(const Warp& warp, const Strand& strand, int lane) const {
  const std::string thread =
      machine_.reporter.thread_text(warp.thread_of(lane), warp.block->order.index);
  if (strand.state == Strand::State::resting && warp.awaited != nullptr) {
    return formatted("{} waits at {} for an mbarrier {}", thread, *warp.awaiting_place,
                     what_is_missing(*warp.awaited));
  }
  return formatted("{} {} at {}", thread, activity_of(strand), strand.place());
}

// A producer and a consumer may each wait for the other, so two places are told.
std::string Residents::whereabouts() const {
  Strings texts;
  const Op* first = nullptr;
  for (Block& block : all_.front()->blocks_in_use()) {
    for (const Warp& warp : block.warps_in_use()) {
      for (const Strand& strand : warp.strands) {
        if (!wakes_next_turn(strand) || strand.op == first) continue;
        texts.push_back(whereabouts(warp, strand, strand.first_lane()));
        if (execution_.is_busy || std::exchange(first, strand.op) != nullptr)
          return joined(texts, ", and ");
      }
    }
  }
  return joined(texts);
}

void Residents::report_deadlock(Block& block) const {
  if (const auto [warp, waiter] = first_in(block, Strand::State::converging); warp != nullptr) {
    const int absent = std::countr_one(waiter->lanes);
    machine_.reporter.stop(
        Fault::Kind::race, "a divergent matrix instruction",
        formatted("a matrix instruction needs all 32 lanes: {}, and lane {} {}",
                  whereabouts(*warp, *waiter, waiter->first_lane()), absent,
                  (warp->alive >> absent & 1) != 0 ? "never comes" : "is not running"));
  }
  const auto [warp, waiter] = first_in(block, Strand::State::in_collective);
  if (warp == nullptr) {
    const auto [its_warp, first] = first_in(block, Strand::State::at_barrier);
    machine_.reporter.stop(Fault::Kind::hang, "a deadlock",
                           whereabouts(*its_warp, *first, first->first_lane()) +
                               ", and too few threads ever reach it");
  }
  const LaneMask members = warp->members[waiter->first_lane()];
  const Strand* absent = waiter;
  for (const Strand& other : warp->strands) {
    if (&other != waiter && (other.lanes & members) != 0) absent = &other;
  }
  machine_.reporter.stop(
      Fault::Kind::race, "a wrong mask",
      formatted("a mask names a lane that never comes: {}, and {}",
                whereabouts(*warp, *waiter, waiter->first_lane()),
                whereabouts(*warp, *absent, std::bit_width(absent->lanes & members) - 1)));
}

}  // namespace tensorvet::gpu
