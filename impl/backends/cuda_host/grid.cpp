#include "backends/cuda_host/grid.hpp"

#include <algorithm>
#include <memory>
#include <string_view>
#include <vector>

#include "backends/cuda_host/fiber.hpp"
#include "base/random.hpp"
#include "device/device.hpp"

namespace tensorvet::cuda_host {
namespace {

uint3 coordinates(uint64_t position, dim3 size) {
  return {static_cast<unsigned>(position % size.x),
          static_cast<unsigned>(position / size.x % size.y),
          static_cast<unsigned>(position / size.x / size.y)};
}

// A fiber runs one thread after another until one of them waits, and only then is another fiber
// needed. A kernel without barriers thus uses a single fiber.
class Scheduler {
 public:
  static Scheduler& instance() {
    static thread_local Scheduler scheduler;
    return scheduler;
  }

  void set_seed(uint64_t seed) { seed_ = seed; }

  void run(dim3 grid, dim3 block, const std::function<void()>& thread) {
    gridDim = grid;
    blockDim = block;
    thread_ = &thread;
    order_threads(block);
    const uint64_t blocks = uint64_t{grid.x} * grid.y * grid.z;
    for (uint64_t i = 0; i < blocks; ++i) {
      blockIdx = coordinates(seed_ % 2 == 0 ? i : blocks - 1 - i, grid);
      run_block();
    }
  }

  void wait(const char* file, int line) {
    Fiber& fiber = *running_;
    const uint3 index = threadIdx;
    waiting_.push_back({&fiber, index, file, line});
    fiber.pause();
    threadIdx = index;
  }

 private:
  struct Waiter {
    Fiber* fiber;
    uint3 index;
    const char* file;
    int line;
  };

  void order_threads(dim3 block) {
    order_.resize(size_t{block.x} * block.y * block.z);
    for (size_t i = 0; i < order_.size(); ++i) order_[i] = coordinates(i, block);
    if (seed_ == 1) std::ranges::reverse(order_);
    Random random(seed_);
    for (size_t i = 1; seed_ > 1 && i < order_.size(); ++i) {
      std::swap(order_[i], order_[random.upto(i)]);
    }
  }

  static void run_unstarted_threads() {
    Scheduler& self = instance();
    while (self.started_ < self.order_.size()) {
      threadIdx = self.order_[self.started_++];
      (*self.thread_)();
    }
  }

  void resume(Fiber& fiber) {
    running_ = &fiber;
    fiber.resume();
  }

  void run_block() {
    started_ = 0;
    for (size_t used = 0; started_ < order_.size(); ++used) {
      if (used == fibers_.size()) fibers_.push_back(std::make_unique<Fiber>(run_unstarted_threads));
      resume(*fibers_[used]);
    }
    while (!waiting_.empty()) {
      require_one_barrier();
      released_.swap(waiting_);
      waiting_.clear();
      for (const Waiter& waiter : released_) resume(*waiter.fiber);
    }
  }

  void require_one_barrier() {
    const Waiter first = waiting_.front();
    const auto other = std::ranges::find_if(waiting_, [&](const Waiter& waiter) {
      return waiter.line != first.line ||
             (waiter.file != first.file && std::string_view(waiter.file) != first.file);
    });
    if (other == waiting_.end()) return;
    const auto place = [](const Waiter& waiter) {
      return formatted("thread ({}, {}, {}) waits at {}:{}", waiter.index.x, waiter.index.y,
                       waiter.index.z, waiter.file, waiter.line);
    };
    const std::string message =
        formatted("has a divergent barrier: {}, and {}", place(first), place(*other));
    // The paused threads can never go on.
    waiting_.clear();
    fibers_.clear();
    throw RaceError(message);
  }

  uint64_t seed_ = 0;
  const std::function<void()>* thread_ = nullptr;
  std::vector<uint3> order_;
  size_t started_ = 0;
  std::vector<std::unique_ptr<Fiber>> fibers_;
  Fiber* running_ = nullptr;
  std::vector<Waiter> waiting_;
  std::vector<Waiter> released_;
};

}  // namespace

void set_schedule(uint64_t seed) { Scheduler::instance().set_seed(seed); }

void run_grid(dim3 grid, dim3 block, const std::function<void()>& thread) {
  Scheduler::instance().run(grid, block, thread);
}

void wait_at_barrier(const char* file, int line) { Scheduler::instance().wait(file, line); }

}  // namespace tensorvet::cuda_host
