#pragma once

#include <string>

#include "device/device.hpp"

namespace tensorvet::TENSORVET_CUDA_TARGET {

// Binds the kernels to operators, through the CUDA runtime or the host's stand-in for it.
class CudaDevice : public Device {
 public:
  CudaDevice(std::string description, int multiprocessors);

  std::string description() const override { return description_; }
  std::vector<OperatorSupport> operators() const override;
  std::shared_ptr<Storage> allocate(size_t size) override;
  void upload(ByteView from, Storage& to) override;
  void download(const Storage& from, std::span<uint8_t> to) override;
  void run(const OperatorCall& call) override;

 private:
  std::string description_;
  int max_blocks_;
};

}  // namespace tensorvet::TENSORVET_CUDA_TARGET
