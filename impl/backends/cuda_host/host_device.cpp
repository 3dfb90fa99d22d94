#include "backends/cuda/cuda_device.hpp"
#include "backends/cuda/devices.hpp"
#include "backends/cuda_host/grid.hpp"

namespace tensorvet::cuda_host {
namespace {

// So few that small cases already go round their grid-stride loops.
constexpr int kHostMultiprocessors = 1;

class HostDevice final : public CudaDevice {
 public:
  HostDevice() : CudaDevice("the project's CUDA kernels, on the CPU", kHostMultiprocessors) {}

  void schedule(uint64_t seed) override { set_schedule(seed); }
};

}  // namespace

std::unique_ptr<Device> make_device() { return std::make_unique<HostDevice>(); }

}  // namespace tensorvet::cuda_host
