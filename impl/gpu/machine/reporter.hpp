#pragma once

#include <exception>
#include <string>

#include "gpu/machine/ordering.hpp"
#include "runner/device.hpp"

namespace tensorvet::cuda_host {

uint3 coordinates(uint64_t position, dim3 size);

// "3" on a line, and otherwise "(3, 1, 0)".
std::string position_text(uint64_t position, dim3 size);

// Keeps the first thing to go wrong. Nothing is thrown through a kernel.
class Reporter {
 public:
  void begin_launch(const machine::Launch& launch, const void* site);

  // `tolerated` has the signatures of the races that are not to stop it.
  void begin_call(const Strings& tolerated);
  bool tolerates(std::string_view category) const;

  // Of the last launch. `category` and the kernel's name tell one defect from another.
  void report(DeviceError::Cause cause, std::string_view category, const std::string& text);

  // Likewise, of what may do no harm. The kernel goes on.
  void suspect(DeviceError::Cause cause, std::string_view category, const std::string& text);
  const std::optional<DeviceError>& suspicion() const { return suspicion_; }

  // Of the code that launches kernels.
  void report_on_host(DeviceError::Cause cause, std::string_view category, const std::string& text);

  // The kernel may well be right, but cannot run here.
  void decline(const std::string& reason);

  bool has_stopped() const { return failure_ != nullptr; }

  // For a launch that comes after the stop. It throws at last, since the launcher may be looping
  // until the kernel says that it is done.
  void skip_launch();

  // Throws what was reported, if anything, and forgets it.
  void rethrow();

  // "thread 3 of block 0"
  std::string thread_text(ThreadId id) const;

  // Names the last launch, or says that there was none.
  std::string launches_text() const;

 private:
  std::string kernel_name() const;
  std::string signature_of(std::string_view category) const;
  DeviceError in_kernel(DeviceError::Cause cause, std::string_view category,
                        const std::string& text) const;

  machine::Launch launch_{};
  const void* launch_site_ = nullptr;
  std::exception_ptr failure_;
  std::optional<DeviceError> suspicion_;
  Strings tolerated_;
  mutable std::string kernel_name_;  // Once it has been looked up.
  int skipped_launches_ = 0;
};

}  // namespace tensorvet::cuda_host
