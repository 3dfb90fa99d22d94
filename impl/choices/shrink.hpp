#pragma once

#include <functional>

#include "choices/choices.hpp"

namespace tensorvet {

enum class Trial : uint8_t {
  still_fails,
  does_not,
  stop,  // Out of time or effort.
};

// What a generator made of some choices.
struct Candidate {
  uint64_t fingerprint;
  int64_t size;  // Of its largest part.
  std::function<Trial()> trial;
};

// Shrinks the choices and generates again, so every candidate is valid and no generator needs a
// shrinker of its own. Returns the simplest choices whose trial said that it still fails.
Recording shrink(Recording recording, const std::function<Candidate(Choices&)>& generate);

}  // namespace tensorvet
