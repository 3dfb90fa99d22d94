// Lets AFL++ drive code that was instrumented for libFuzzer, so that one build serves both. The
// program is linked with --wrap for each function here that is named __wrap.

#include <sys/mman.h>
#include <sys/prctl.h>

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "targets/fuzz/mailbox.hpp"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)

extern "C" {
extern uint8_t* __afl_area_ptr;
[[gnu::weak]] size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room,
                                             unsigned seed);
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
  uint8_t* kept = nullptr;  // While a static is made.
  const Counters* next = nullptr;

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

const Counters* all_counters = nullptr;
thread_local int statics_in_making = 0;

template <class Visit>
void for_each_table(Visit visit) {
  for (const Counters* each = all_counters; each != nullptr; each = each->next) visit(*each);
}

void hand_over_counters() {
  for_each_table([](const Counters& it) { it.hand_over(); });
}

void forget_the_making_of_a_static() {
  if (--statics_in_making == 0)
    for_each_table([](const Counters& it) { std::copy_n(it.kept, it.size, it.counts); });
}

void answer_the_mutator() {
  using tensorvet::Mailbox;
  static Mailbox* const kBox = []() -> Mailbox* {
    const char* file = std::getenv(Mailbox::kVariable);
    if (file == nullptr || LLVMFuzzerCustomMutator == nullptr) return nullptr;
    void* mapped =
        mmap(nullptr, sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, std::atoi(file), 0);
    return mapped == MAP_FAILED ? nullptr : static_cast<Mailbox*>(mapped);
  }();
  if (kBox == nullptr || kBox->holds != Mailbox::Holds::a_parent) return;
  kBox->size =
      LLVMFuzzerCustomMutator(kBox->bytes.data(), kBox->size, kBox->bytes.size(), kBox->seed);
  kBox->holds = Mailbox::Holds::a_mutant;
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
  bool is_known = false;
  for_each_table([&](const Counters& it) { is_known = is_known || it.counts == first; });
  if (is_known) return;
  const size_t size = end - first;
  all_counters = new Counters{first, new uint32_t[size](), size, new uint8_t[size], all_counters};
  __sanitizer_cov_trace_pc_guard_init(all_counters->places, all_counters->places + size);
  if (all_counters->next != nullptr || std::getenv("__AFL_SHM_ID") == nullptr) return;
  hand_over_on_a_crash();
  end_with_parent();
  pthread_atfork(nullptr, nullptr, end_with_parent);
}

extern "C" int __wrap_LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const int result = __real_LLVMFuzzerTestOneInput(data, size);
  hand_over_counters();
  answer_the_mutator();
  return result;
}

// A function's static is made in one run and in no later one, which AFL++ would call unstable.
extern "C" int __wrap___cxa_guard_acquire(int64_t* guard) {
  const int must_make = __real___cxa_guard_acquire(guard);
  if (must_make != 0 && statics_in_making++ == 0)
    for_each_table([](const Counters& it) { std::copy_n(it.counts, it.size, it.kept); });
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
