#pragma once

#include <cstddef>
#include <cstdint>

namespace tensorvet::cuda_host {

// A stack on which a function can pause. Each switch is announced to AddressSanitizer.
class Fiber {
 public:
  static constexpr size_t kMaxFibers = 1024;

  // `body` is run anew by the first resume after each time that it returns. The stack is never
  // given back.
  explicit Fiber(void (*body)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() = default;

  // Returns when the body has paused or returned.
  void resume();

  // From inside the body.
  void pause();

  // Forgets where the body had paused.
  void restart();

  // The stacks lie side by side, since this is asked for most of a kernel's accesses.
  static bool is_on_a_stack(const void* address) {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(stacks) <
           kMaxFibers * kSpacing;
  }

 private:
  friend struct FiberEntry;

  static constexpr size_t kStackBytes = size_t{256} << 10;
  // A guard lies between two stacks.
  static constexpr size_t kSpacing = kStackBytes + (size_t{68} << 10);

  static char* stacks;
  static size_t count;

  void (*body_)();
  char* stack_;
  size_t stack_size_;  // Each differs a little, so that the tops do not share a cache set.
  void* own_context_ = nullptr;
  void* caller_context_ = nullptr;
  const void* caller_stack_ = nullptr;
  size_t caller_stack_size_ = 0;
};

}  // namespace tensorvet::cuda_host
