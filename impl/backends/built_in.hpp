#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "runner/backend.hpp"

namespace tensorvet {

// A backend that is this project's own C++.
struct BuiltInBackend {
  std::string_view name;
  std::string_view description;
  std::unique_ptr<Device> (*make_device)();  // Throws if there is no such device here.

  // In place of a device, the one setting that it needs, and what that setting's value makes.
  std::string_view setting;
  std::unique_ptr<Backend> (*make_with)(std::string_view value) = nullptr;

  // Throws on a setting that it lacks.
  std::unique_ptr<Backend> make(const Settings& settings = {}) const;
};

inline constexpr std::string_view kReferenceBackend = "reference";
inline constexpr std::string_view kCudaHostBackend = "cuda-host";
inline constexpr std::string_view kCudaBackend = "cuda";
inline constexpr std::string_view kFaultyBackend = "faulty";

std::span<const BuiltInBackend> built_in_backends();

// Null if there is none of that name.
const BuiltInBackend* find_built_in_backend(std::string_view name);

// Where a case runs when nothing names a backend: on the project's kernels if they have its steps,
// and otherwise on the reference.
class DefaultBackends {
 public:
  DefaultBackends();

  std::string_view name_for(const Case& the_case) const;
  Backend& kernels() const { return *kernels_; }
  Backend& reference() const { return *reference_; }

 private:
  std::unique_ptr<Backend> kernels_;
  std::unique_ptr<Backend> reference_;
};

}  // namespace tensorvet
