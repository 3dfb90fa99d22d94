#include "gpu/machine/reporter.hpp"

#include <algorithm>

#include "gpu/machine/source_map.hpp"

namespace tensorvet::cuda_host {

uint3 coordinates(uint64_t position, dim3 size) {
  return {static_cast<unsigned>(position % size.x),
          static_cast<unsigned>(position / size.x % size.y),
          static_cast<unsigned>(position / size.x / size.y)};
}

std::string position_text(uint64_t position, dim3 size) {
  if (size.y == 1 && size.z == 1) return std::to_string(position);
  const auto [x, y, z] = coordinates(position, size);
  return formatted("({}, {}, {})", x, y, z);
}

bool Reporter::tolerates(std::string_view category) const {
  return !tolerated_.empty() && std::ranges::count(tolerated_, signature_of(category)) > 0;
}

void Reporter::begin_call(const Strings& tolerated) {
  tolerated_ = tolerated;
  launch_site_ = nullptr;
  suspicion_.reset();
  skipped_launches_ = 0;
}

void Reporter::begin_launch(const machine::Launch& launch, const void* site) {
  launch_ = launch;
  launch_site_ = site;
  kernel_name_.clear();
}

std::string Reporter::launches_text() const {
  if (launch_site_ == nullptr) return "and launches no kernel";
  const auto size_text = [](dim3 size) {
    return size.y == 1 && size.z == 1 ? std::to_string(size.x)
                                      : formatted("({}, {}, {})", size.x, size.y, size.z);
  };
  return formatted("after {}<<<{}, {}>>> at {}", kernel_name(), size_text(launch_.config.gridDim),
                   size_text(launch_.config.blockDim), line_of(launch_site_));
}

std::string Reporter::kernel_name() const {
  if (launch_.name != nullptr) return launch_.name;
  if (kernel_name_.empty())
    kernel_name_ = symbol_at(launch_.kernel).value_or(Symbol{"of no name"}).name;
  return kernel_name_;
}

std::string Reporter::signature_of(std::string_view category) const {
  return formatted("{} in {}", category, kernel_name());
}

std::string Reporter::thread_text(ThreadId id) const {
  return formatted("thread {} of block {}", position_text(id.thread, launch_.config.blockDim),
                   position_text(id.block, launch_.config.gridDim));
}

DeviceError Reporter::in_kernel(DeviceError::Cause cause, std::string_view category,
                                const std::string& text) const {
  return {cause, formatted("in kernel {}: {}", kernel_name(), text), signature_of(category)};
}

void Reporter::report(DeviceError::Cause cause, std::string_view category,
                      const std::string& text) {
  if (!has_stopped()) failure_ = std::make_exception_ptr(in_kernel(cause, category, text));
}

void Reporter::suspect(DeviceError::Cause cause, std::string_view category,
                       const std::string& text) {
  if (!suspicion_) suspicion_ = in_kernel(cause, category, text);
}

void Reporter::skip_launch() {
  constexpr int kMostSkippedLaunches = 1000;
  if (++skipped_launches_ > kMostSkippedLaunches) fail("the device has stopped");
}

void Reporter::report_on_host(DeviceError::Cause cause, std::string_view category,
                              const std::string& text) {
  if (!has_stopped())
    failure_ = std::make_exception_ptr(DeviceError(cause, text, std::string(category)));
}

void Reporter::decline(const std::string& reason) {
  if (!has_stopped())
    failure_ =
        std::make_exception_ptr(Unsupported(formatted("kernel {} {}", kernel_name(), reason)));
}

void Reporter::rethrow() {
  if (has_stopped()) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace tensorvet::cuda_host
