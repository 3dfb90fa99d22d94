#pragma once

#include <memory>

#include "case/state_step.hpp"
#include "runner/backend.hpp"
#include "runner/device.hpp"

namespace tensorvet {

// Makes a Backend of any Device. Outputs are poisoned and guarded, and inputs checked afterwards.
class Interpreter final : public Backend {
 public:
  using StateRunner = std::function<std::vector<Value>(const Step&, std::span<const Value>)>;

  // `run_state`, if given, stands in for the project's state steps.
  explicit Interpreter(std::unique_ptr<Device> device, StateRunner run_state = {});

  const Capabilities& capabilities() const override { return capabilities_; }
  Outcome run(const Case& the_case) override;
  Files reproducer(const Case& the_case, const Claim& claim) override {
    return device_->reproducer(the_case, claim);
  }
  void tolerate(const Strings& races) override { device_->tolerate(races); }
  void allow_seconds(double seconds) override { device_->allow_seconds(seconds); }

 private:
  Outcome run_steps(const Case& the_case);

  std::unique_ptr<Device> device_;
  StateRunner run_state_;
  Capabilities capabilities_;
};

// With the host as the device.
std::vector<Value> run_state_step(const Step& step, std::span<const Value> inputs);

}  // namespace tensorvet
