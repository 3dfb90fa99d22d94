#pragma once

#include <stdexcept>

#include "base/text.hpp"

namespace tensorvet {

// Someone else's mistake: bad input, or a refusal by the machine. The message names cause and
// place.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_error(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  throw_error(pattern, fmt::make_format_args(arguments...));
}

// Runs `action`, and puts `place` before the message of any Error that leaves it.
template <class Action>
decltype(auto) at_place(std::string_view place, Action&& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
}

[[noreturn]] void invariant_broken(const char* condition, const char* file, int line);

}  // namespace tensorvet

// Our own mistake: aborts in every build.
#define TV_ASSERT(condition) \
  ((condition) ? void(0) : ::tensorvet::invariant_broken(#condition, __FILE__, __LINE__))
