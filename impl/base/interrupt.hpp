#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <optional>

namespace tensorvet {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE only ask the program to stop, so that it can end
// its workers and write its report.
void catch_interrupts();

bool interrupted();

// Thrown out of a wait or a long computation, after a signal or past a Deadline.
struct Interrupted : std::exception {};

// Set by either of those. It is read for each element that the reference computes.
extern std::atomic<bool> work_is_cancelled;

inline void stop_if_cancelled() {
  if (work_is_cancelled.load(std::memory_order_relaxed)) throw Interrupted();
}

// Cancels all work once that many seconds have passed, and for as long as it then lives.
class Deadline {
 public:
  explicit Deadline(std::optional<double> seconds);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();

 private:
  struct Timer;
  std::unique_ptr<Timer> timer_;
};

}  // namespace tensorvet
