#include "backends/built_in.hpp"

#include <algorithm>
#include <array>

#include "backends/cuda/devices.hpp"
#include "device/cpu_device.hpp"
#include "harness/interpreter.hpp"

namespace tensorvet {
namespace {

constexpr std::array<BuiltInBackend, 3> kBuiltInBackends{{
    {kReferenceBackend, "the reference operators, rounded to each dtype",
     []() -> std::unique_ptr<Device> { return std::make_unique<CpuDevice>(); }},
    {kCudaHostBackend, "the project's CUDA kernels, run on the CPU",
     []() -> std::unique_ptr<Device> { return cuda_host::make_device(); }},
    {kCudaBackend, "the project's CUDA kernels, run on a GPU",
     []() -> std::unique_ptr<Device> { return cuda::make_device(); }},
}};

}  // namespace

std::unique_ptr<Backend> BuiltInBackend::make() const {
  return std::make_unique<Interpreter>(make_device());
}

std::span<const BuiltInBackend> built_in_backends() { return kBuiltInBackends; }

const BuiltInBackend* find_built_in_backend(std::string_view name) {
  const auto* const found = std::ranges::find(kBuiltInBackends, name, &BuiltInBackend::name);
  return found == kBuiltInBackends.end() ? nullptr : found;
}

DefaultBackends::DefaultBackends()
    : kernels_(find_built_in_backend(kCudaHostBackend)->make()),
      reference_(find_built_in_backend(kReferenceBackend)->make()) {}

std::string_view DefaultBackends::name_for(const Case& the_case) const {
  if (std::ranges::none_of(the_case.steps, uses_the_device) || !the_case.refusal.empty())
    return kReferenceBackend;
  try {
    return kernels_->why_unsupported(the_case) ? kReferenceBackend : kCudaHostBackend;
  } catch (const Error&) {
    return kReferenceBackend;  // The case is not valid, and its property will say why.
  }
}

Backend& DefaultBackends::backend_for(const Case& the_case) const {
  return name_for(the_case) == kCudaHostBackend ? *kernels_ : *reference_;
}

}  // namespace tensorvet
