#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace tensorvet::gpu::runtime {

// The calls that led somewhere in the host's code. It serves as a HostPlace.
class Backtrace {
 public:
  // By frame pointers, which takes nanoseconds. Without them only the nearest caller is right.
  static Backtrace here();

  // By the unwinder's tables, which lead out of a signal's handler and through the C library.
  static Backtrace unwound();

  // For a caller in another language, which knows its own line.
  static Backtrace named(const std::string& place);

  // The innermost line of the program's own, as in "main.cu:12".
  std::string operator()() const;

 private:
  std::array<uintptr_t, 20> instructions_{};
  size_t count_ = 0;
  const std::string* name_ = nullptr;
};

}  // namespace tensorvet::gpu::runtime
