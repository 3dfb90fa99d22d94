// Lets AFL++ drive code that was instrumented for libFuzzer, so that one build serves both. The
// program is linked with --wrap for each function here that is named __wrap.

#include <sys/prctl.h>

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)

extern "C" {
extern uint8_t* __afl_area_ptr;
[[gnu::weak]] extern uint8_t __start___libfuzzer_extra_counters[];
[[gnu::weak]] extern uint8_t __stop___libfuzzer_extra_counters[];
void __sanitizer_cov_trace_pc_guard_init(uint32_t* first, uint32_t* end);
int __real_LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
int __real___cxa_guard_acquire(int64_t* guard);
void __real___cxa_guard_release(int64_t* guard);
void __real___cxa_guard_abort(int64_t* guard);
}

namespace {

struct Counters {
  uint8_t* counts = nullptr;
  uint32_t* places = nullptr;  // Of each, in AFL++'s map.
  size_t size = 0;

  void watch(uint8_t* first, uint8_t* end) {
    counts = first;
    size = end - first;
    places = new uint32_t[size]();
    __sanitizer_cov_trace_pc_guard_init(places, places + size);
  }

  void hand_over() const {
    const auto move = [this](size_t first, size_t end) {
      for (size_t i = first; i < end; ++i) {
        __afl_area_ptr[places[i]] += counts[i];
        counts[i] = 0;
      }
    };
    size_t first = 0;
    // Nearly all are zero.
    for (uint64_t word = 0; first + sizeof word <= size; first += sizeof word) {
      std::memcpy(&word, counts + first, sizeof word);
      if (word != 0) move(first, first + sizeof word);
    }
    move(first, size);
  }
};

Counters compilers;
Counters kernels;  // The basic blocks of PTX, which cuda-host counts.
thread_local int statics_in_making = 0;

void hand_over_counters() {
  compilers.hand_over();
  kernels.hand_over();
}

void forget_the_making_of_a_static() {
  if (--statics_in_making == 0) std::fill_n(compilers.counts, compilers.size, 0);
}

// AFL++ tells crashes apart by their coverage.
void hand_over_on_a_crash() {
  struct sigaction action{};
  action.sa_handler = [](int signal) {
    hand_over_counters();
    raise(signal);
  };
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV})
    sigaction(signal, &action, nullptr);
}

// The fork server leaves afl-fuzz's session, and its stopped child would wait there for ever.
void end_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

}  // namespace

extern "C" void __sanitizer_cov_8bit_counters_init(uint8_t* first, uint8_t* end) {
  // The program's own come last, after those of any instrumented shared library.
  compilers.watch(first, end);
  if (kernels.size == 0)
    kernels.watch(__start___libfuzzer_extra_counters, __stop___libfuzzer_extra_counters);
  if (std::getenv("__AFL_SHM_ID") == nullptr) return;
  hand_over_on_a_crash();
  end_with_parent();
  pthread_atfork(nullptr, nullptr, end_with_parent);
}

extern "C" int __wrap_LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const int result = __real_LLVMFuzzerTestOneInput(data, size);
  hand_over_counters();
  return result;
}

// A function's static is made in one run and in no later one, which AFL++ would call unstable.
extern "C" int __wrap___cxa_guard_acquire(int64_t* guard) {
  const int must_make = __real___cxa_guard_acquire(guard);
  if (must_make != 0 && statics_in_making++ == 0) hand_over_counters();
  return must_make;
}

extern "C" void __wrap___cxa_guard_release(int64_t* guard) {
  forget_the_making_of_a_static();
  __real___cxa_guard_release(guard);
}

extern "C" void __wrap___cxa_guard_abort(int64_t* guard) {
  forget_the_making_of_a_static();
  __real___cxa_guard_abort(guard);
}

// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
