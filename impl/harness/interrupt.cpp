#include "harness/interrupt.hpp"

#include <atomic>
#include <csignal>

namespace tensorvet {
namespace {

std::atomic<bool> stop_requested = false;

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { stop_requested = true; };
  action.sa_flags = SA_RESTART;
  // A closed pipe, as from `| head`, is one more way of being told to stop.
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE}) sigaction(signal, &action, nullptr);
  struct sigaction inherited{};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // Respects nohup.
}

bool interrupted() { return stop_requested; }

}  // namespace tensorvet
