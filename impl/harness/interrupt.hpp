#pragma once

#include <chrono>
#include <exception>

namespace tensorvet {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE only ask the program to stop, so that it can end
// its workers and write its report.
void catch_interrupts();

bool interrupted();

// Thrown out of a wait when the program has been asked to stop.
struct Interrupted : std::exception {};

}  // namespace tensorvet
