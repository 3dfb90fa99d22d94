#include "gpu/runtime/runtime.hpp"

#include "gpu/runtime/queues.hpp"
#include "gpu/runtime/registry.hpp"

namespace tensorvet::gpu::runtime {

void set_architecture(int architecture) {
  const std::scoped_lock guard(lock());
  Platform& platform = the<Platform>();
  if (platform.card->architecture == architecture) return;
  platform.card = &Card::of(architecture);
  platform.properties = platform.card->properties(0);
  for (int device = 0; device < kDeviceCount; ++device) the<Registry>().unload(device);
}

void begin(Machine::Session session) {
  const std::scoped_lock guard(lock());
  Platform& platform = the<Platform>();
  platform.has_stopped = false;
  platform.skipped_work = 0;
  for (Device& device : platform.devices) device.sticky_error = cudaSuccess;
  host_thread = {};
  the<Queues>().abandon_captures();

  session.listener = [&platform, listener = std::move(session.listener)](const Fault& fault) {
    if (fault.kind == Fault::Kind::crash) {
      const bool is_assertion = fault.signature.find("assert") != std::string::npos;
      platform.error_of_last_crash = is_assertion ? cudaErrorAssert : cudaErrorLaunchFailure;
    }
    const bool goes_on = listener(fault);
    if (!goes_on || fault.kind == Fault::Kind::hang || fault.kind == Fault::Kind::unsupported)
      platform.has_stopped = true;
    return goes_on;
  };
  machine().begin(std::move(session));
}

void finish() {
  const std::scoped_lock guard(lock());
  report_host_accesses();
  for (int device = 0; device < kDeviceCount; ++device) the<Queues>().wait_for_device(device);
}

void load_all_modules(const void* library) {
  const std::scoped_lock guard(lock());
  the<Registry>().load_all(library);
}

}  // namespace tensorvet::gpu::runtime
