#include "gpu/machine/fiber.hpp"

#include <sys/mman.h>

#include <boost/context/detail/fcontext.hpp>

#include "base/error.hpp"

// Null in a program without AddressSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom,
                                                  size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom,
                                                   size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* memory, size_t size);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace tensorvet::cuda_host {
namespace {

// The raw switch, because Boost's fiber class leaves no room to announce it and ends a paused
// fiber by throwing through it.
using boost::context::detail::jump_fcontext;
using boost::context::detail::make_fcontext;
using boost::context::detail::transfer_t;

void start_switch(void** fake_stack, const void* bottom, size_t size) {
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(fake_stack, bottom, size);
  }
}

void finish_switch(void* fake_stack, const void** old_bottom, size_t* old_size) {
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(fake_stack, old_bottom, old_size);
  }
}

}  // namespace

struct FiberEntry {
  [[noreturn]] static void run(transfer_t from) {
    auto& fiber = *static_cast<Fiber*>(from.data);
    fiber.caller_context_ = from.fctx;
    finish_switch(nullptr, &fiber.caller_stack_, &fiber.caller_stack_size_);
    while (true) {
      fiber.body_();
      fiber.pause();
    }
  }
};

char* Fiber::stacks = static_cast<char*>(mmap(nullptr, kMaxFibers* kSpacing, PROT_NONE,
                                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
size_t Fiber::count = 0;

Fiber::Fiber(void (*body)()) : body_(body) {
  TV_ASSERT(stacks != MAP_FAILED && count < kMaxFibers);
  stack_ = stacks + ++count * kSpacing - kStackBytes;
  stack_size_ = kStackBytes - count % 64 * 64;
  if (mprotect(stack_, kStackBytes, PROT_READ | PROT_WRITE) != 0) {
    fail("cannot allocate a stack for a CUDA thread");
  }
  restart();
}

void Fiber::restart() {
  if (__asan_unpoison_memory_region != nullptr) __asan_unpoison_memory_region(stack_, kStackBytes);
  own_context_ = make_fcontext(stack_ + stack_size_, stack_size_, FiberEntry::run);
}

void Fiber::resume() {
  void* fake_stack = nullptr;
  start_switch(&fake_stack, stack_, kStackBytes);
  own_context_ = jump_fcontext(own_context_, this).fctx;
  finish_switch(fake_stack, nullptr, nullptr);
}

void Fiber::pause() {
  void* fake_stack = nullptr;
  start_switch(&fake_stack, caller_stack_, caller_stack_size_);
  caller_context_ = jump_fcontext(caller_context_, nullptr).fctx;
  finish_switch(fake_stack, &caller_stack_, &caller_stack_size_);
}

}  // namespace tensorvet::cuda_host
