// AFL++'s custom mutator, for any target that runs cases. See mailbox.hpp.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "targets/fuzz/mailbox.hpp"

namespace {

using tensorvet::Mailbox;

// AFL++'s own count is for mutations that are blind and cheap.
constexpr uint32_t kMutantsOfAParent = 16;

struct State {
  Mailbox* mailbox;
  tensorvet::Random random;
  Mailbox taken;
};

}  // namespace

// It is called before the target starts, which so inherits the descriptor and the variable.
extern "C" State* afl_custom_init(void* /*afl*/, unsigned seed) {
  const int file = memfd_create("mailbox", 0);
  void* mapped = ftruncate(file, sizeof(Mailbox)) != 0
                     ? MAP_FAILED
                     : mmap(nullptr, sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) {
    std::perror("tensorvet: cannot share memory with the target");
    std::exit(2);
  }
  setenv(Mailbox::kVariable, std::to_string(file).c_str(), 1);
  return new State{static_cast<Mailbox*>(mapped), tensorvet::Random(seed)};
}

extern "C" uint32_t afl_custom_fuzz_count(State* /*state*/, const uint8_t* /*parent*/,
                                          size_t /*size*/) {
  return kMutantsOfAParent;
}

extern "C" size_t afl_custom_fuzz(State* state, uint8_t* parent, size_t size, uint8_t** mutant,
                                  uint8_t* /*other*/, size_t /*other_size*/, size_t room) {
  Mailbox& box = *state->mailbox;
  state->taken = box;
  box.holds = Mailbox::Holds::a_parent;
  box.seed = state->random.next();
  box.size = std::min(size, box.bytes.size());
  std::copy_n(parent, box.size, box.bytes.begin());
  // After a crash there is none.
  if (state->taken.holds != Mailbox::Holds::a_mutant) state->taken = box;
  *mutant = state->taken.bytes.data();
  return std::min({state->taken.size, box.bytes.size(), room});
}

extern "C" void afl_custom_deinit(State* state) { delete state; }
