#include "backends/built_in.hpp"

#include <algorithm>
#include <array>

#include "backends/testing/fault.hpp"
#include "backends/testing/sound.hpp"
#include "gpu/devices.hpp"
#include "runner/cpu_device.hpp"
#include "runner/interpreter.hpp"

namespace tensorvet {
namespace {

constexpr std::array<BuiltInBackend, 5> kBuiltInBackends{{
    {kReferenceBackend, "the reference operators, rounded to each dtype",
     []() -> std::unique_ptr<Device> { return std::make_unique<CpuDevice>(); }},
    {kCudaHostBackend, "the project's CUDA kernels, run on the CPU",
     []() -> std::unique_ptr<Device> { return cuda_host::make_device(); }},
    {kCudaBackend, "the project's CUDA kernels, run on a GPU",
     []() -> std::unique_ptr<Device> { return cuda::make_device(); }},
    {kFaultyBackend, "the reference with one planted fault", nullptr, "fault",
     [](std::string_view name) {
       return faulty::altered_reference(faulty::fault_named(name).alteration);
     }},
    {"sound", "operators that are computed in an unusual but correct way", nullptr, "way",
     [](std::string_view name) { return faulty::sound_way_named(name).make(); }},
}};

}  // namespace

std::unique_ptr<Backend> BuiltInBackend::make(const Settings& settings) const {
  for (const auto& [key, value] : settings) {
    if (key != setting) fail("{} has no setting '{}'", name, key);
  }
  if (make_device != nullptr) return std::make_unique<Interpreter>(make_device());
  if (!settings.empty()) return make_with(settings.begin()->second);
  // For the list of values in its refusal.
  return at_place(formatted("{} needs --set {}=NAME", name, setting),
                  [&] { return make_with(""); });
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

}  // namespace tensorvet
