#pragma once

#include <string>

#include "gpu/bindings/queue.hpp"
#include "gpu/devices.hpp"
#include "state/optimizers/update_device.hpp"

namespace tensorvet::cuda {

// The kernels as a Device, through NVIDIA's runtime or cuda-host's.
class CudaDevice : public KernelDevice, public UpdateDevice {
 public:
  CudaDevice(std::string hardware, int multiprocessors);

  std::string hardware() const override { return hardware_; }
  std::string description() const override { return "the project's CUDA kernels, on " + hardware_; }
  std::vector<OperatorSupport> operators() const override;
  std::vector<OperatorSupport> gradients() const override;
  std::shared_ptr<Storage> allocate(size_t size) override;
  void upload(ByteView from, Storage& to) override;
  void download(const Storage& from, std::span<uint8_t> to) override;
  void copy(const Storage& from, Storage& to) override;
  void* create_stream() override;
  void run(const OperatorCall& call) override;
  void update(const Update& update) override;
  void supervise(std::span<const KernelOperand> operands,
                 const std::function<void()>& work) override;

 private:
  std::string hardware_;
  Queue queue_;
};

}  // namespace tensorvet::cuda
