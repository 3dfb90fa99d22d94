#pragma once

#include <functional>

#include "base/choices.hpp"
#include "harness/case.hpp"

namespace tensorvet {

enum class Trial : uint8_t {
  still_fails,
  does_not,
  stop,  // Out of time or effort.
};

// The name of a question on whether a whole part of a case is there. Those are shrunk first, since
// the effort may run out.
inline constexpr std::string_view kPresence = "presence";

// Shrinks the choices and generates again, so every candidate is valid and no generator needs a
// shrinker of its own. Returns the simplest choices for which `trial` said that it still fails.
Recording shrink(Recording recording, const std::function<Case(Choices&)>& generate,
                 const std::function<Trial(const Case&)>& trial);

}  // namespace tensorvet
