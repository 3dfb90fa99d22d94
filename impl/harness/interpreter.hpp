#pragma once

#include <memory>

#include "device/device.hpp"
#include "harness/backend.hpp"

namespace tensorvet {

// Makes a Backend of any Device. Outputs are poisoned and guarded, and inputs checked afterwards.
class Interpreter final : public Backend {
 public:
  explicit Interpreter(std::unique_ptr<Device> device);

  const Capabilities& capabilities() const override { return capabilities_; }
  Outcome run(const Case& the_case) override;

 private:
  std::unique_ptr<Device> device_;
  Capabilities capabilities_;
};

}  // namespace tensorvet
