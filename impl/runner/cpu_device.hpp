#pragma once

#include "runner/device.hpp"

namespace tensorvet {

// The reference, rounded to each output's dtype.
class CpuDevice : public Device {
 public:
  std::string description() const override;
  std::vector<OperatorSupport> operators() const override;
  std::vector<OperatorSupport> gradients() const override { return operators(); }
  std::shared_ptr<Storage> allocate(size_t size) override;
  void upload(ByteView from, Storage& to) override;
  void download(const Storage& from, std::span<uint8_t> to) override;
  void run(const OperatorCall& call) override;
};

// It has no state, so one serves every thread.
CpuDevice& host_device();

// The first output of an operator on the host's tensors.
Tensor compute_on_host(std::string_view op, const std::vector<Tensor>& inputs,
                       const Attributes& attributes = {});

}  // namespace tensorvet
