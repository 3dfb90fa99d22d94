// What compiled kernels call: clang's instrumentation, and the functions behind CUDA's intrinsics.
// The instrumentation is ThreadSanitizer's and part of UndefinedBehaviorSanitizer's, as
// instrument.flags asks, but neither's runtime is used.

#include "gpu/machine/machine.hpp"
#include "gpu/machine/source_map.hpp"

#define TENSORVET_CALLER __builtin_return_address(0)

namespace tensorvet::cuda_host {
namespace {

void check_on_host(const void* address, Use use, const void* site) {
  Machine& machine = Machine::instance();
  const Region* region = machine.memory.allocation_near(address);
  if (region == nullptr || region->space != Region::Space::global) return;
  machine.reporter.report_on_host(
      DeviceError::Cause::memory, "device memory on the host",
      formatted("at {}: the host {} {}, which is on the device", line_of(site),
                use == Use::read ? "reads" : "writes", region->name));
}

[[gnu::noinline]] void check_off_the_stack(const void* address, size_t size, Use use,
                                           const void* site) {
  if (running == Running::launcher) check_on_host(address, use, site);
  if (running != Running::kernel) return;
  Machine& machine = Machine::instance();
  machine.monitor.check(address, size, use, site);
  machine.scheduler.halt_if_stopped();
  machine.scheduler.count_access(use == Use::write);
}

template <class... Variables>
bool lies_in(const void* address, const Variables&... variables) {
  return ((reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(&variables) <
           sizeof variables) ||
          ...);
}

void on_access(const void* address, size_t size, Use use, const void* site) {
  if (!Fiber::is_on_a_stack(address) && !lies_in(address, threadIdx, blockIdx, blockDim, gridDim))
    check_off_the_stack(address, size, use, site);
}

// Kernels pass flags and results between blocks through volatile global memory.
void on_volatile_access(const void* address, size_t size, Use use, const void* site) {
  if (running != Running::kernel || Fiber::is_on_a_stack(address))
    return on_access(address, size, use, site);
  Machine& machine = Machine::instance();
  machine.scheduler.polled(use == Use::write);
  if (!machine.monitor.is_shared(address, site)) {
    machine.ordering.atomic();
    use = use == Use::read ? Use::atomic_read : Use::atomic_write;
  }
  on_access(address, size, use, site);
}

void on_misaligned(const void* address, size_t alignment, const void* site) {
  if (running != Running::kernel) return;
  Machine& machine = Machine::instance();
  machine.monitor.reject_misaligned(address, alignment, site);
  machine.scheduler.halt_if_stopped();
}

// nvcc would have refused a device function in the host's code.
Machine& machine_in_kernel() {
  TV_ASSERT(running == Running::kernel);
  return Machine::instance();
}

// The layouts of what clang passes to the two handlers.
struct CheckedType {
  uint16_t kind;
  uint16_t info;
  char name[1];
};

struct CheckedPlace {
  const char* file;
  uint32_t line;
  uint32_t column;
  const CheckedType* type;
};

struct AlignmentCheck {
  CheckedPlace place;
  uint8_t log_alignment;
};

struct IndexCheck {
  CheckedPlace place;
  const CheckedType* index_type;
};

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

#define TENSORVET_HOOK(name, handler, size, use)        \
  void __tsan_##name##size(const void* address) {       \
    handler(address, size, Use::use, TENSORVET_CALLER); \
  }
#define TENSORVET_HOOKS(size)                                             \
  TENSORVET_HOOK(read, on_access, size, read)                             \
  TENSORVET_HOOK(write, on_access, size, write)                           \
  TENSORVET_HOOK(unaligned_read, on_access, size, read)                   \
  TENSORVET_HOOK(unaligned_write, on_access, size, write)                 \
  TENSORVET_HOOK(volatile_read, on_volatile_access, size, read)           \
  TENSORVET_HOOK(volatile_write, on_volatile_access, size, write)         \
  TENSORVET_HOOK(unaligned_volatile_read, on_volatile_access, size, read) \
  TENSORVET_HOOK(unaligned_volatile_write, on_volatile_access, size, write)

TENSORVET_HOOKS(1)
TENSORVET_HOOKS(2)
TENSORVET_HOOKS(4)
TENSORVET_HOOKS(8)
TENSORVET_HOOKS(16)

void __tsan_init() {}
void __tsan_vptr_read(void** /*address*/) {}
void __tsan_vptr_update(void** /*address*/, void* /*table*/) {}

void* __tsan_memmove(void* to, const void* from, size_t size) {
  if (size == 0) return to;
  on_access(from, size, Use::read, TENSORVET_CALLER);
  on_access(to, size, Use::write, TENSORVET_CALLER);
  return std::memmove(to, from, size);
}

[[gnu::alias("__tsan_memmove")]] void* __tsan_memcpy(void* to, const void* from, size_t size);

void* __tsan_memset(void* to, int byte, size_t size) {
  if (size == 0) return to;
  on_access(to, size, Use::write, TENSORVET_CALLER);
  return std::memset(to, byte, size);
}

// Called from the copies of a user's file.
void tensorvet_cuda_host_misaligned(const void* address, size_t alignment) {
  on_misaligned(address, alignment, TENSORVET_CALLER);
}

// These two are reached through the linker's --wrap, since a sanitized build has the real ones too.
void __wrap___ubsan_handle_type_mismatch_v1(const void* data, const void* address) {
  on_misaligned(address, size_t{1} << static_cast<const AlignmentCheck*>(data)->log_alignment,
                TENSORVET_CALLER);
}

void __wrap___ubsan_handle_out_of_bounds(const void* data, uint64_t index) {
  if (running != Running::kernel) return;
  const auto& check = *static_cast<const IndexCheck*>(data);
  const bool is_int = check.index_type->info == (5 << 1 | 1);  // Of 2^5 bits, and signed.
  Machine& machine = Machine::instance();
  machine.monitor.reject_index(is_int ? static_cast<int32_t>(index) : static_cast<int64_t>(index),
                               check.place.type->name, TENSORVET_CALLER);
  machine.scheduler.halt_if_stopped();
}

}  // extern "C"
}  // namespace tensorvet::cuda_host

inline namespace tensorvet_cuda_host {

using tensorvet::cuda_host::Machine;
using tensorvet::cuda_host::machine_in_kernel;

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;

void __trap() {
  Machine& self = machine_in_kernel();
  self.reporter.report(
      tensorvet::DeviceError::Cause::crash, "a trap",
      tensorvet::formatted("at {}, {} traps", tensorvet::cuda_host::line_of(TENSORVET_CALLER),
                           self.reporter.thread_text(self.ordering.running())));
  self.scheduler.halt_if_stopped();
  __builtin_unreachable();
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

machine::Votes machine::barrier(bool vote, Line line) {
  return machine_in_kernel().scheduler.barrier(vote, line);
}
unsigned machine::converge(Line line) { return machine_in_kernel().scheduler.converge(line); }
int machine::lane() {
  return static_cast<int>(machine_in_kernel().ordering.running().thread % warpSize);
}
void machine::fence() { machine_in_kernel().ordering.fence(); }
void machine::yield() { machine_in_kernel().scheduler.yield(); }

uint64_t machine::warp_call(WarpOp op, unsigned mask, uint64_t value, int source_lane) {
  return machine_in_kernel().scheduler.call_in_warp(
      {op, mask, value, source_lane & (warpSize - 1), TENSORVET_CALLER});
}

uint64_t machine::begin_atomic(void* address, size_t size, Use use) {
  Machine& self = machine_in_kernel();
  self.scheduler.maybe_yield();
  self.ordering.atomic();
  if (reinterpret_cast<uintptr_t>(address) % size != 0)
    tensorvet::cuda_host::on_misaligned(address, size, TENSORVET_CALLER);
  self.monitor.check(address, size, use, TENSORVET_CALLER);
  self.scheduler.halt_if_stopped();
  uint64_t word = 0;
  std::memcpy(&word, address, size);
  return word;
}

void machine::end_atomic(void* address, size_t size, uint64_t word) {
  const bool changes = std::memcmp(address, &word, size) != 0;
  std::memcpy(address, &word, size);
  Machine::instance().scheduler.polled(changes);
}

}  // namespace tensorvet_cuda_host
