#pragma once

#include "runner/cpu_device.hpp"
#include "state/optimizers/update.hpp"

namespace tensorvet {

// What a Device also is, if it has kernels for optimizers.
class UpdateDevice {
 public:
  virtual ~UpdateDevice() = default;

  // Its tensors lie on the device.
  virtual void update(const Update& update) = 0;
};

// The host needs no kernel.
inline void run_update_on(Device& device, const Update& update) {
  if (auto* kernels = dynamic_cast<UpdateDevice*>(&device)) return kernels->update(update);
  if (dynamic_cast<CpuDevice*>(&device) == nullptr) throw Unsupported("it has no optimizer");
  update.run();
}

}  // namespace tensorvet
