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
    {kCudaHostBackend, "the project's CUDA kernels, run on the CPU", cuda_host::make_device},
    {"cuda", "the project's CUDA kernels, run on a GPU", cuda::make_device},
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
  const auto has_kernel = [&](const Step& step) {
    return std::ranges::all_of(dtypes_of(the_case).members(), [&](DType dtype) {
      return kernels_->capabilities().find(step, dtype) != nullptr;
    });
  };
  return std::ranges::all_of(the_case.steps, has_kernel) ? kCudaHostBackend : kReferenceBackend;
}

Backend& DefaultBackends::backend_for(const Case& the_case) const {
  return name_for(the_case) == kCudaHostBackend ? *kernels_ : *reference_;
}

}  // namespace tensorvet
