#pragma once

#include <deque>
#include <memory>

#include "base/random.hpp"
#include "gpu/machine/fiber.hpp"
#include "gpu/machine/monitor.hpp"
#include "gpu/machine/warp.hpp"

namespace tensorvet::cuda_host {

// Runs a grid: each block to its end in turn, and each thread of it until that waits or returns. A
// thread holds a fiber only in between, so a kernel that never waits uses one.
class Scheduler {
 public:
  Scheduler(Ordering& ordering, Monitor& monitor, Reporter& reporter)
      : ordering_(ordering), monitor_(monitor), reporter_(reporter) {}

  // Picks the order of blocks and threads in later launches: 0 is ascending, 1 descending, and any
  // other shuffles both and interrupts threads at their atomics.
  void set_seed(uint64_t seed);

  // Ends early once the reporter has stopped.
  void run(const machine::Launch& launch);

  // Since the seed was set: a shuffle read a lane that took no part. That is no fault unless the
  // value is used, so it only explains a wrong result.
  std::string remark() const;

  // The rest is for the running thread.
  machine::Votes barrier(bool vote, machine::Line line);
  uint32_t converge(machine::Line line);
  uint64_t call_in_warp(const WarpCall& call);
  void yield();
  void maybe_yield();

  // An atomic or a volatile read. One that changed nothing may be part of a wait for another
  // thread.
  void polled(bool changed_memory);
  void count_access(bool writes) {
    ++work_;
    if (writes) idle_polls_ = 0;
  }

  // Never returns once the reporter has stopped.
  void halt_if_stopped() {
    if (reporter_.has_stopped()) wait(Thread::State::halted);
  }

 private:
  struct Thread {
    enum class State : uint8_t { ready, at_barrier, in_warp_call, converging, halted, done };

    uint32_t number;
    uint3 index;
    State state = State::ready;
    Fiber* fiber = nullptr;
    machine::Line line{};  // Where it is at a barrier, or converging.
    uint64_t result = 0;   // Of its wait.
  };

  struct StrayShuffle {
    int lane;
    WarpCall call;
  };

  static void run_thread();

  std::vector<uint32_t> drawn_order(uint32_t count);
  void run_block();
  void limit_work(uint64_t still_to_come);
  void step(Thread& thread);
  uint64_t wait(Thread::State state);
  void wake(Thread& thread, uint64_t result);
  void finish_warp_call(uint32_t warp_number, int lane);
  bool release_converging();
  bool release_barrier();
  void report_deadlock(const Thread& waiter);
  std::string whereabouts(const Thread& thread) const;

  Ordering& ordering_;
  Monitor& monitor_;
  Reporter& reporter_;

  uint64_t seed_ = 0;
  Random random_{0};
  const machine::Launch* launch_ = nullptr;
  std::vector<Thread> threads_;
  std::vector<uint32_t> order_;
  std::vector<Warp> warps_;
  std::deque<Thread*> ready_;
  Thread* running_ = nullptr;
  int votes_in_favour_ = 0;
  uint64_t idle_polls_ = 0;
  bool is_last_block_ = false;  // To run.
  uint64_t work_ = 0;           // Since the seed was set, in accesses.
  std::optional<StrayShuffle> stray_shuffle_;

  std::vector<std::unique_ptr<Fiber>> fibers_;
  std::vector<Fiber*> idle_fibers_;
};

}  // namespace tensorvet::cuda_host
