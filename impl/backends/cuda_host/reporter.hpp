#pragma once

#include <exception>
#include <string>

#include "backends/cuda_host/ordering.hpp"
#include "device/device.hpp"

namespace tensorvet::cuda_host {

uint3 coordinates(uint64_t position, dim3 size);

// "3" on a line, and otherwise "(3, 1, 0)".
std::string position_text(uint64_t position, dim3 size);

// Keeps the first thing to go wrong. Nothing is thrown through a kernel or its launcher.
class Reporter {
 public:
  void begin_launch(const machine::Launch& launch, const void* site);
  void forget_launches() { launch_site_ = nullptr; }

  // Of the last launch. `category` and the kernel's name tell one defect from another.
  void report(DeviceError::Cause cause, std::string_view category, const std::string& text);

  // Of the code that launches kernels.
  void report_on_host(DeviceError::Cause cause, std::string_view category, const std::string& text);

  // The kernel may well be right, but cannot run here.
  void decline(const std::string& reason);

  bool has_stopped() const { return failure_ != nullptr; }

  // Throws what was reported, if anything, and forgets it.
  void rethrow();

  // "thread 3 of block 0"
  std::string thread_text(ThreadId id) const;

  // Names the last launch, or says that there was none.
  std::string launches_text() const;

 private:
  std::string kernel_name() const;

  machine::Launch launch_{};
  const void* launch_site_ = nullptr;
  std::exception_ptr failure_;
};

}  // namespace tensorvet::cuda_host
