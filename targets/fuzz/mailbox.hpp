#pragma once

#include <array>
#include <cstdint>

#include "choices/fuzz_input.hpp"

namespace tensorvet {

// AFL++ mutates in its own process, and only the target has the generators. So its mutator leaves
// a parent here, the target mutates that after its next run, and the mutator's next call hands the
// mutant over. The two never run at once.
struct Mailbox {
  // Holds the number of a descriptor that maps it.
  static constexpr const char* kVariable = "TENSORVET_MAILBOX";

  enum class Holds : uint8_t { nothing, a_parent, a_mutant };

  Holds holds;
  uint32_t seed;
  size_t size;
  std::array<uint8_t, kMaxFuzzInputBytes> bytes;
};

}  // namespace tensorvet
