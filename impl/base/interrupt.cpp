#include "base/interrupt.hpp"

#include <algorithm>
#include <csignal>
#include <future>
#include <thread>

namespace tensorvet {
namespace {

std::atomic<bool> stop_requested = false;

}  // namespace

std::atomic<bool> work_is_cancelled = false;

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { work_is_cancelled = stop_requested = true; };
  action.sa_flags = SA_RESTART;
  // A closed pipe, as from `| head`, is one more way of being told to stop.
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE}) sigaction(signal, &action, nullptr);
  struct sigaction inherited{};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // Respects nohup.
}

bool interrupted() { return stop_requested; }

struct Deadline::Timer {
  std::promise<void> dismissal;
  std::thread thread;
};

Deadline::Deadline(std::optional<double> seconds) {
  if (!seconds) return;
  // A year. The clock counts nanoseconds, and would overflow.
  const std::chrono::duration<double> wait(std::min(*seconds, 3e7));
  timer_ = std::make_unique<Timer>();
  timer_->thread = std::thread([wait, dismissed = timer_->dismissal.get_future()] {
    if (dismissed.wait_for(wait) == std::future_status::timeout) work_is_cancelled = true;
  });
}

Deadline::~Deadline() {
  if (!timer_) return;
  timer_->dismissal.set_value();
  timer_->thread.join();
  // In this order, so that no signal is lost between the two.
  work_is_cancelled = false;
  if (stop_requested) work_is_cancelled = true;
}

}  // namespace tensorvet
