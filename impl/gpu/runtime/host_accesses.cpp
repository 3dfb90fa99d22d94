// Device addresses lie in a range that the host cannot touch. When it does, it is lent a page of
// zeros, so that it lives to hear the report.

#include <sys/mman.h>
#include <ucontext.h>

#include <atomic>
#include <csignal>

#include "base/text.hpp"
#include "gpu/runtime/state.hpp"

namespace tensorvet::gpu::runtime {
namespace {

constexpr uint64_t kHostPageBytes = 4096;

struct HostAccesses {
  // The first since the last report.
  uint64_t address = 0;
  bool is_write = false;
  Backtrace place;

  // The lent pages lie between these.
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
};

HostAccesses host_accesses;
std::atomic<bool> has_host_accesses = false;
std::atomic_flag host_accesses_are_in_use;  // A handler cannot take a mutex.
struct sigaction previous_action;

bool lend_page(uint64_t address, const ucontext_t& context) {
  constexpr greg_t kWriteBit = 2;
  const uint64_t page = address & ~(kHostPageBytes - 1);
  while (host_accesses_are_in_use.test_and_set()) continue;
  if (!has_host_accesses.exchange(true))
    host_accesses = {address, (context.uc_mcontext.gregs[REG_ERR] & kWriteBit) != 0,
                     Backtrace::unwound()};
  host_accesses.lowest = std::min(host_accesses.lowest, page);
  host_accesses.highest = std::max(host_accesses.highest, page);
  const int status = mprotect(std::bit_cast<void*>(page), kHostPageBytes, PROT_READ | PROT_WRITE);
  host_accesses_are_in_use.clear();
  return status == 0;
}

HostAccesses take_back_pages() {
  while (host_accesses_are_in_use.test_and_set()) continue;
  const HostAccesses taken = host_accesses;
  const uint64_t size = taken.highest - taken.lowest + kHostPageBytes;
  mprotect(std::bit_cast<void*>(taken.lowest), size, PROT_NONE);
  madvise(std::bit_cast<void*>(taken.lowest), size, MADV_DONTNEED);
  has_host_accesses = false;
  host_accesses_are_in_use.clear();
  return taken;
}

void on_segmentation_fault(int number, siginfo_t* details, void* context) {
  const auto address = reinterpret_cast<uint64_t>(details->si_addr);
  if (details->si_code == SEGV_ACCERR && machine().memory().is_for_devices(address) &&
      lend_page(address, *static_cast<ucontext_t*>(context)))
    return;
  if ((previous_action.sa_flags & SA_SIGINFO) != 0)
    return previous_action.sa_sigaction(number, details, context);
  sigaction(number, &previous_action, nullptr);
  raise(number);
}

}  // namespace

void watch_host() {
  const std::scoped_lock guard(lock());
  machine();  // The handler must not be the one to make it.
  struct sigaction action{};
  action.sa_sigaction = on_segmentation_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  struct sigaction replaced{};
  sigaction(SIGSEGV, &action, &replaced);
  if (replaced.sa_sigaction != on_segmentation_fault) previous_action = replaced;
}

void report_host_accesses() {
  if (!has_host_accesses) return;
  const HostAccesses first = take_back_pages();
  if (the<Platform>().has_stopped) return;
  const Region* region = machine().memory().near(first.address);
  machine().report({Fault::Kind::memory, "device memory on the host",
                    formatted("at {}: the host {} {}, which is on the device", first.place(),
                              first.is_write ? "writes" : "reads",
                              region != nullptr ? region->title() : "memory")});
}

}  // namespace tensorvet::gpu::runtime
