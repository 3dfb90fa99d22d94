#include "gpu/machine/scheduler.hpp"

#include <algorithm>
#include <numeric>

#include "gpu/machine/machine.hpp"
#include "gpu/machine/source_map.hpp"

namespace tensorvet::cuda_host {
namespace {

// Yielding at every poll would make a contended compare-and-swap quadratic.
constexpr uint64_t kPollsBeforeYield = 16;
constexpr uint64_t kPollsBeforeGivingUp = uint64_t{1} << 21;
constexpr uint64_t kAtomicsBetweenYields = 8;

// About a second's worth. What a GPU does at once would otherwise be taken for a hang here.
constexpr uint64_t kMaxWork = uint64_t{1} << 26;
constexpr uint64_t kWorkOfASwitch = 6;
constexpr uint64_t kBlocksToEstimateFrom = 64;

uint64_t volume_of(dim3 size) { return uint64_t{size.x} * size.y * size.z; }

bool is_same_line(machine::Line a, machine::Line b) {
  return a.number == b.number && (a.file == b.file || std::string_view(a.file) == b.file);
}

}  // namespace

void Scheduler::set_seed(uint64_t seed) {
  seed_ = seed;
  random_ = Random(seed);
  stray_shuffle_.reset();
  work_ = 0;
}

std::vector<uint32_t> Scheduler::drawn_order(uint32_t count) {
  std::vector<uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (seed_ == 1) std::ranges::reverse(order);
  for (size_t i = 1; seed_ > 1 && i < count; ++i) std::swap(order[i], order[random_.upto(i)]);
  return order;
}

void Scheduler::run(const machine::Launch& launch) {
  launch_ = &launch;
  gridDim = launch.config.gridDim;
  blockDim = launch.config.blockDim;
  const uint64_t blocks = volume_of(gridDim);
  limit_work(std::min(blocks, kMaxWork) * volume_of(blockDim) * kWorkOfASwitch);
  if (reporter_.has_stopped()) return;

  order_ = drawn_order(volume_of(blockDim));
  threads_.clear();
  for (uint32_t i = 0; i < order_.size(); ++i) threads_.push_back({i, coordinates(i, blockDim)});
  warps_.resize(std::max(warps_.size(), (threads_.size() + warpSize - 1) / warpSize));
  const uint64_t work_before = work_;
  uint64_t finished = 0;
  for (const uint32_t block : drawn_order(blocks)) {
    blockIdx = coordinates(block, gridDim);
    is_last_block_ = finished + 1 == blocks;
    ordering_.begin_block(block);
    run_block();
    monitor_.end_block();
    // The first few blocks show what the rest will take.
    if (++finished >= kBlocksToEstimateFrom)
      limit_work((work_ - work_before) / finished * (blocks - finished));
    if (reporter_.has_stopped()) break;
  }
  for (Thread& thread : threads_) {
    if (thread.fiber == nullptr) continue;
    thread.fiber->restart();
    idle_fibers_.push_back(thread.fiber);
  }
}

// Asked only as threads return, so that a kernel which never ends is still a hang.
void Scheduler::limit_work(uint64_t still_to_come) {
  if (work_ + still_to_come > kMaxWork)
    reporter_.decline("has too much work in this case for the CPU");
}

void Scheduler::run_block() {
  ready_.clear();
  votes_in_favour_ = 0;
  for (Warp& warp : warps_) warp.alive = warp.waiting = 0;
  for (const uint32_t number : order_) {
    warps_[number / warpSize].alive |= 1U << number % warpSize;
    threads_[number].state = Thread::State::ready;
    ready_.push_back(&threads_[number]);
  }
  while (!reporter_.has_stopped() &&
         (!ready_.empty() || release_converging() || release_barrier())) {
    Thread& thread = *ready_.front();
    ready_.pop_front();
    step(thread);
  }
}

void Scheduler::run_thread() {
  Scheduler& self = Machine::instance().scheduler;
  self.launch_->run_thread(self.launch_->parameters);
  self.running_->state = Thread::State::done;
}

void Scheduler::step(Thread& thread) {
  if (thread.fiber == nullptr) {
    if (idle_fibers_.empty())
      idle_fibers_.push_back(fibers_.emplace_back(std::make_unique<Fiber>(run_thread)).get());
    thread.fiber = idle_fibers_.back();
    idle_fibers_.pop_back();
  }
  work_ += kWorkOfASwitch;
  running_ = &thread;
  threadIdx = thread.index;
  ordering_.switch_to(thread.number);
  thread.fiber->resume();
  monitor_.settle();

  const uint32_t warp_number = thread.number / warpSize;
  const int lane = static_cast<int>(thread.number % warpSize);
  if (thread.state == Thread::State::in_warp_call) finish_warp_call(warp_number, lane);
  if (thread.state != Thread::State::done) return;
  idle_polls_ = 0;
  limit_work(0);
  idle_fibers_.push_back(std::exchange(thread.fiber, nullptr));
  Warp& warp = warps_[warp_number];
  warp.alive &= ~(1U << lane);
  for_each_lane(warp.waiting, [&](int other) { finish_warp_call(warp_number, other); });
}

uint64_t Scheduler::wait(Thread::State state) {
  Thread& thread = *running_;
  thread.state = state;
  thread.fiber->pause();
  return thread.result;
}

// At the front, so that one warp runs as far ahead of the others as it may.
void Scheduler::wake(Thread& thread, uint64_t result) {
  thread.state = Thread::State::ready;
  thread.result = result;
  ready_.push_front(&thread);
}

void Scheduler::yield() {
  ready_.push_back(running_);
  wait(Thread::State::ready);
}

void Scheduler::maybe_yield() {
  if (seed_ > 1 && random_.next() % kAtomicsBetweenYields == 0) yield();
}

void Scheduler::polled(bool changed_memory) {
  idle_polls_ = changed_memory ? 0 : idle_polls_ + 1;
  if (idle_polls_ == 0) return;
  if (idle_polls_ == kPollsBeforeGivingUp) {
    if (is_last_block_) {
      reporter_.report(DeviceError::Cause::race, "an endless wait",
                       "a thread waits for a write that no other thread is left to make");
    } else {
      reporter_.decline(
          "waits for what no thread of its block will do, and blocks run one at a time here");
    }
    idle_polls_ = 0;
    halt_if_stopped();
  }
  if (idle_polls_ % kPollsBeforeYield == 0) yield();
}

machine::Votes Scheduler::barrier(bool vote, machine::Line line) {
  running_->line = line;
  votes_in_favour_ += vote ? 1 : 0;
  return std::bit_cast<machine::Votes>(wait(Thread::State::at_barrier));
}

// A thread that has returned counts as having arrived, as it does on a GPU.
bool Scheduler::release_barrier() {
  const Thread* first = nullptr;
  machine::Votes votes{std::exchange(votes_in_favour_, 0), 0};
  for (const Thread& thread : threads_) {
    if (thread.state == Thread::State::done) continue;
    if (thread.state == Thread::State::in_warp_call) {
      report_deadlock(thread);
      return false;
    }
    if (first == nullptr) first = &thread;
    if (!is_same_line(first->line, thread.line)) {
      reporter_.report(DeviceError::Cause::race, "a divergent barrier",
                       formatted("a barrier is divergent: {}, and {}", whereabouts(*first),
                                 whereabouts(thread)));
      return false;
    }
    ++votes.cast;
  }
  ordering_.pass_barrier();
  for (const uint32_t number : order_) {
    if (threads_[number].state == Thread::State::at_barrier)
      wake(threads_[number], std::bit_cast<uint64_t>(votes));
  }
  std::ranges::reverse(ready_);
  return votes.cast > 0;
}

uint32_t Scheduler::converge(machine::Line line) {
  running_->line = line;
  return wait(Thread::State::converging);
}

// The active lanes are all those of a warp that came to one line while any could still run.
bool Scheduler::release_converging() {
  const auto first = std::ranges::find(threads_, Thread::State::converging, &Thread::state);
  if (first == threads_.end()) return false;
  Thread* lanes = &threads_[first->number - first->number % warpSize];
  uint32_t active = 0;
  for_each_lane(warps_[first->number / warpSize].alive, [&](int lane) {
    if (lanes[lane].state == Thread::State::converging &&
        is_same_line(lanes[lane].line, first->line))
      active |= 1U << lane;
  });
  for_each_lane(active, [&](int lane) { wake(lanes[lane], active); });
  return true;
}

uint64_t Scheduler::call_in_warp(const WarpCall& call) {
  const int lane = static_cast<int>(running_->number % warpSize);
  if (!has_lane(call.mask, lane)) {
    reporter_.report(
        DeviceError::Cause::race, "a wrong mask",
        formatted("at {}, {} is lane {}, which its own mask of {:#010x} leaves out",
                  line_of(call.site), reporter_.thread_text(ordering_.running()), lane, call.mask));
    halt_if_stopped();
  }
  Warp& warp = warps_[running_->number / warpSize];
  warp.calls[lane] = call;
  warp.waiting |= 1U << lane;
  return wait(Thread::State::in_warp_call);
}

void Scheduler::finish_warp_call(uint32_t warp_number, int lane) {
  Warp& warp = warps_[warp_number];
  const uint32_t party = has_lane(warp.waiting, lane) ? warp.party_of(lane) : 0;
  if (party == 0) return;
  // Large, and of either sign, so that it shows in a maximum as in a minimum.
  const uint64_t undefined =
      uint64_t{0x0101010101010101} * (seed_ % 2 == 0 ? kPoisonByte : kPoisonByte & 0x7f);
  const size_t already_ready = ready_.size();
  for_each_lane(party, [&](int each) {
    const WarpCall& call = warp.calls[each];
    if (call.op == machine::WarpOp::shuffle && !has_lane(party, call.source_lane) &&
        !stray_shuffle_)
      stray_shuffle_ = {each, call};
    wake(threads_[warp_number * warpSize + each], warp.result_for(each, party, undefined));
  });
  if (seed_ % 2 == 0)
    std::reverse(ready_.begin(), ready_.end() - static_cast<ptrdiff_t>(already_ready));
  warp.waiting &= ~party;
  ordering_.meet_in_warp(warp_number, party, party == warp.alive);
}

std::string Scheduler::whereabouts(const Thread& thread) const {
  const std::string who = reporter_.thread_text({ordering_.running().block, thread.number});
  if (thread.state == Thread::State::at_barrier)
    return formatted("{} waits at the barrier at {}", who,
                     file_and_line(thread.line.file, thread.line.number));
  const WarpCall& call = warps_[thread.number / warpSize].calls[thread.number % warpSize];
  return formatted("{} waits at {} with a mask of {:#010x}", who, line_of(call.site), call.mask);
}

void Scheduler::report_deadlock(const Thread& waiter) {
  const Warp& warp = warps_[waiter.number / warpSize];
  const WarpCall& call = warp.calls[waiter.number % warpSize];
  const Thread* absent = &waiter;
  for_each_lane(call.mask & warp.alive, [&](int lane) {
    const WarpCall& other = warp.calls[lane];
    if (absent == &waiter &&
        (!has_lane(warp.waiting, lane) || other.op != call.op || other.mask != call.mask))
      absent = &threads_[waiter.number - waiter.number % warpSize + lane];
  });
  reporter_.report(DeviceError::Cause::race, "a wrong mask",
                   formatted("a mask names a lane that never comes: {}, and {}",
                             whereabouts(waiter), whereabouts(*absent)));
}

std::string Scheduler::remark() const {
  if (!stray_shuffle_) return "";
  return formatted("at {} lane {} read lane {}, which took no part",
                   line_of(stray_shuffle_->call.site), stray_shuffle_->lane,
                   stray_shuffle_->call.source_lane);
}

}  // namespace tensorvet::cuda_host
