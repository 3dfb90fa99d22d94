#pragma once

#include <cstddef>

namespace tensorvet::cuda_host {

// A stack on which a function can pause. Each switch is announced to AddressSanitizer.
class Fiber {
 public:
  // `body` is run anew by the first resume after each time that it returns.
  explicit Fiber(void (*body)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Returns when the body has paused or returned.
  void resume();

  // From inside the body.
  void pause();

 private:
  friend struct FiberEntry;

  void (*body_)();
  void* mapping_;
  void* own_context_;
  void* caller_context_ = nullptr;
  const void* caller_stack_ = nullptr;
  size_t caller_stack_size_ = 0;
};

}  // namespace tensorvet::cuda_host
