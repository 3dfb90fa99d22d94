#pragma once

#include <functional>
#include <memory>

#include "runner/device.hpp"

namespace tensorvet {

struct KernelOperand {
  enum class Use : uint8_t {
    read,
    write,   // Contiguous, and every element is to be written.
    update,  // It has values, and may be given others.
  };

  std::string name;
  Tensor tensor;
  Use use;
};

std::vector<KernelOperand> operands_of(const OperatorCall& call);

// A launcher is given its values too, as for axes, a shape or a scalar index.
inline bool is_known_on_the_host(const Operand& operand) {
  return operand.role == Operand::Role::steering ||
         (operand.role == Operand::Role::index && operand.is_scalar);
}

// From the tensor's lowest byte in its storage to just past its highest: all that a call may touch.
std::pair<int64_t, int64_t> span_of(const Tensor& tensor);

// A device whose work is CUDA kernels: the project's own, or any that a caller launches.
class KernelDevice : public Device {
 public:
  // "the CPU", "NVIDIA H100"
  virtual std::string hardware() const = 0;

  // By the runtime's own copy, which is what a kernel's speed is measured against.
  virtual void copy(const Storage& from, Storage& to) = 0;

  // A cudaStream_t that is not the default one, and lasts as long as the process.
  virtual void* create_stream() = 0;

  // From now on its coverage has the kernels of the shared library that has this address.
  virtual void follow_lines_of(const void* /*library*/) {}

  // Runs `work`, which launches kernels on these operands, and waits for them. Throws what went
  // wrong.
  virtual void supervise(std::span<const KernelOperand> operands,
                         const std::function<void()>& work) = 0;
};

}  // namespace tensorvet

namespace tensorvet::cuda {

// On a GPU. Throws if there is none, or if the program has cuda-host's runtime and not NVIDIA's.
std::unique_ptr<KernelDevice> make_device();

}  // namespace tensorvet::cuda

namespace tensorvet::cuda_host {

// On the CPU.
std::unique_ptr<KernelDevice> make_device();

// The same, as the process's only device, for a user's file. It imitates sm_90 if given 90.
std::unique_ptr<KernelDevice> make_device_for_a_file(int architecture);

// From now on, the signal ends any launch that is running as a hang.
void end_launches_on(int signal);

}  // namespace tensorvet::cuda_host
