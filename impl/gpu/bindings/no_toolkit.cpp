#include "gpu/devices.hpp"

namespace tensorvet::cuda {

std::unique_ptr<KernelDevice> make_device() {
  fail(
      "this build has no cuda backend, since it found no CUDA toolkit (12 or later); "
      "cuda-host runs the same kernels on the CPU");
}

}  // namespace tensorvet::cuda
