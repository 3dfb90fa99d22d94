// Which block and which warp runs next, and whether any ever will.

#include <atomic>
#include <chrono>
#include <cstring>
#include <numeric>

#include "base/text.hpp"
#include "gpu/machine/execution.hpp"

namespace tensorvet::gpu {
namespace {

constexpr std::string_view kTooMuchWork = "has too much work in this case for the CPU";
constexpr uint64_t kMostBlocks = uint64_t{1} << 32;
constexpr size_t kInterleavedBlocks = 4;
constexpr uint64_t kQuietRoundsBeforeProof = 8;
constexpr uint64_t kQuietRoundsBeforeCompany = 1024;
constexpr uint64_t kStepsBetweenLooks = 1 << 20;  // At the time.

std::atomic<bool> is_interrupted = false;

// Takes each number below `count` once: upwards, downwards, or by a stride that the seed picks.
class Permutation {
 public:
  Permutation(uint64_t count, uint64_t seed, Random& random) : count_(count) {
    if (seed == 0) return;
    next_ = seed == 1 ? count - 1 : random.upto(count - 1);
    stride_ = seed == 1 ? count - 1 : random.upto(count - 1);
    while (std::gcd(stride_, count) != 1) ++stride_;
  }

  uint64_t take() { return std::exchange(next_, (next_ + stride_) % count_); }

 private:
  uint64_t count_;
  uint64_t next_ = 0;
  uint64_t stride_ = 1;
};

// Brent's method, on the hashes of a sequence of states.
class CycleFinder {
 public:
  bool repeats(uint64_t state) {
    if (count_ > 0 && state == saved_) return true;
    if (std::has_single_bit(++count_)) saved_ = state;
    return false;
  }

 private:
  uint64_t count_ = 0;
  uint64_t saved_ = 0;
};

// Blocks run one at a time, or a few if they are to interleave. More join when those wait, from the
// lowest index up as on a GPU, until the GPU would be full.
class Grid {
 public:
  explicit Grid(Execution& execution)
      : execution_(execution),
        machine_(execution.machine),
        launch_(execution.launch),
        blocks_(launch_.grid.count(), machine_.session.seed, execution.random),
        warp_count_((launch_.block.count() + kWarpSize - 1) / kWarpSize) {
    Permutation warps(warp_count_, machine_.session.seed, execution.random);
    for (uint32_t i = 0; i < warp_count_; ++i) warp_order_[i] = warps.take();
    if (launch_.grid.count() > std::min(kMostBlocks, machine_.session.launch_steps))
      machine_.reporter.decline(std::string(kTooMuchWork));
    has_started_.resize(launch_.grid.count());
    is_interrupted = false;
  }

  void run() {
    while (finished_ < launch_.grid.count()) {
      const size_t wanted = execution_.interleaves ? kInterleavedBlocks : 1;
      while (resident_.size() < wanted && has_blocks_left()) admit(next_in_order());
      const uint64_t changes = execution_.changes;
      execution_.has_polled = false;
      std::erase_if(resident_, [&](Block* block) { return take_turn(*block); });
      if (execution_.changes == changes) {
        after_a_quiet_round();
      } else {
        execution_.idle_rounds = 0;
      }
      check_limits();
    }
  }

 private:
  bool has_blocks_left() const { return finished_ + resident_.size() < launch_.grid.count(); }

  uint64_t next_in_order() {
    while (true) {
      const uint64_t index = blocks_.take();
      if (!has_started_[index]) return index;
    }
  }

  void admit(uint64_t index) {
    has_started_[index] = true;
    if (spare_.empty()) spare_.push_back(&fresh_block());
    Block& block = *resident_.emplace_back(spare_.back());
    spare_.pop_back();
    machine_.ordering.begin_block(block.order, index);
    block.index = coordinates(index, launch_.grid);
    block.first_step = execution_.steps;
    block.live_warps = warp_count_;
    block.barriers = {};
    // A large number of either sign, or NaN, so that a use shows.
    const std::array<uint8_t, 3> fillers{kUnwrittenByte, kUnwrittenByte & 0x7f, 0xff};
    std::ranges::fill(block.shared, std::byte{fillers[machine_.session.seed % fillers.size()]});
    for (uint32_t number = 0; number < warp_count_; ++number) {
      Warp& warp = block.warps[number];
      const uint64_t threads = launch_.block.count() - uint64_t{number} * kWarpSize;
      warp.block = &block;
      warp.order = {.block = &block.order, .number = number, .met = std::move(warp.order.met)};
      warp.alive = threads >= kWarpSize ? kAllLanes : (LaneMask{1} << threads) - 1;
      warp.in_collective = warp.loops = 0;
      warp.has_polled = false;
      Frame& frame = execution_.open_frame(*execution_.kernel.routine, warp.alive);
      warp.strands = {{frame.code().ops.data(), &frame, warp.alive}};
    }
    execution_.idle_rounds = 0;
  }

  Block& fresh_block() {
    if (made_ == machine_.blocks.size()) machine_.blocks.emplace_back();
    Block& block = machine_.blocks[made_++];
    if (block.warps.size() < warp_count_) block.warps.resize(warp_count_);
    block.shared.resize(execution_.kernel.shared.dynamic_offset + launch_.dynamic_shared_bytes);
    block.shadow = Shadow(block.shared.size());
    return block;
  }

  std::span<Warp> warps_of(Block& block) const { return std::span(block.warps).first(warp_count_); }

  // The first strand in that state. Its warp is null if there is none.
  std::pair<const Warp*, const Strand*> find(Block& block, Strand::State state) const {
    for (const Warp& warp : warps_of(block)) {
      const auto found = std::ranges::find(warp.strands, state, &Strand::state);
      if (found != warp.strands.end()) return {&warp, &*found};
    }
    return {};
  }

  // True if the block has finished.
  bool take_turn(Block& block) {
    machine_.ordering.resume(block.order);
    for (Warp& warp : warps_of(block)) {
      for (Strand& strand : warp.strands) {
        if (strand.state == Strand::State::resting) strand.state = Strand::State::ready;
      }
    }
    do {
      for (uint32_t i = 0; i < warp_count_; ++i) run_warp(execution_, block.warps[warp_order_[i]]);
    } while (find(block, Strand::State::ready).first != nullptr);
    if (block.live_warps > 0) {
      if (find(block, Strand::State::resting).first == nullptr) report_deadlock(block);
      return false;
    }
    ++finished_;
    spare_.push_back(&block);
    return true;
  }

  std::string whereabouts(const Warp& warp, const Strand& strand, int lane) const {
    return formatted("{} {} at {}",
                     machine_.reporter.thread_text(warp.thread_of(lane), warp.block->order.index),
                     strand.state == Strand::State::at_barrier      ? "waits at the barrier"
                     : strand.state == Strand::State::in_collective ? "waits for its warp"
                                                                    : "is in the loop",
                     strand.place());
  }

  [[noreturn]] void report_deadlock(Block& block) const {
    const auto [warp, waiter] = find(block, Strand::State::in_collective);
    if (warp == nullptr) {
      const auto [its_warp, first] = find(block, Strand::State::at_barrier);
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

  uint64_t state_hash() const {
    uint64_t hash = 0;
    for (Block* block : resident_) {
      for (const Warp& warp : warps_of(*block)) {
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
    return hash;
  }

  // Memory has not changed, so threads that come back to a state will do so for ever.
  void after_a_quiet_round() {
    if (++execution_.idle_rounds == 1) cycles_ = {};
    const bool is_stuck =
        execution_.idle_rounds >= kQuietRoundsBeforeProof && cycles_.repeats(state_hash());
    const bool waits = is_stuck || (execution_.has_polled && execution_.idle_rounds > 1) ||
                       execution_.idle_rounds % kQuietRoundsBeforeCompany == 0;
    if (!waits || (has_blocks_left() && admit_the_lowest()) || !is_stuck) return;
    if (execution_.has_polled && execution_.polls_the_host)
      machine_.reporter.decline("waits for the host, which does not run beside it here");
    if (!execution_.has_polled) hang("an endless loop", "which never ends");
    hang("an endless wait",
         has_blocks_left()
             ? formatted("waiting for a block that cannot start: the GPU holds {} at once",
                         launch_.resident_blocks)
             : "waiting for a write that no other thread is left to make");
  }

  bool admit_the_lowest() {
    while (has_started_[lowest_left_]) ++lowest_left_;
    const uint64_t before_it = std::ranges::count_if(
        resident_, [&](const Block* block) { return block->order.index < lowest_left_; });
    if (before_it >= launch_.resident_blocks) return false;
    admit(lowest_left_);
    return true;
  }

  [[noreturn]] void hang(std::string_view category, std::string_view reason) const {
    const auto [warp, strand] = find(*resident_.front(), Strand::State::resting);
    machine_.reporter.stop(
        Fault::Kind::hang, category,
        formatted("{}, {}", whereabouts(*warp, *strand, strand->first_lane()), reason));
  }

  void check_limits() {
    const uint64_t steps = execution_.steps;
    const Machine::Session& session = machine_.session;
    const bool is_one_blocks_work =
        !resident_.empty() && resident_.front()->first_step <= steps / 2;
    if (is_interrupted && is_one_blocks_work) hang("an endless loop", "and its time has run out");
    if (finished_ == launch_.grid.count()) return;
    bool is_late = false;
    if (steps >= next_look_) {
      next_look_ = steps + kStepsBetweenLooks;
      is_late = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count() >
                session.launch_seconds;
    }
    if (is_late && is_one_blocks_work) hang("an endless loop", "and its time has run out");
    // A sixteenth of the allowance shows well enough what the whole would take.
    const double foreseen =
        steps < session.launch_steps / 16 || is_one_blocks_work
            ? 0
            : static_cast<double>(steps) * launch_.grid.count() / (finished_ + resident_.size());
    if (is_late || is_interrupted || foreseen > static_cast<double>(session.launch_steps))
      machine_.reporter.decline(std::string(kTooMuchWork));
  }

  Execution& execution_;
  Machine::State& machine_;
  const Launch& launch_;
  Permutation blocks_;
  uint32_t warp_count_;
  std::array<uint32_t, kWarpSize> warp_order_{};

  std::vector<Block*> resident_;  // From the oldest.
  std::vector<Block*> spare_;
  size_t made_ = 0;
  uint64_t finished_ = 0;
  uint64_t lowest_left_ = 0;  // Every block below it has started.
  std::vector<bool> has_started_;

  CycleFinder cycles_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  uint64_t next_look_ = kStepsBetweenLooks;
};

}  // namespace

void run_grid(Execution& execution) { Grid(execution).run(); }

void interrupt_grid() { is_interrupted = true; }

}  // namespace tensorvet::gpu
