#include "gpu/devices.hpp"

namespace tensorvet::cuda {

std::unique_ptr<KernelDevice> make_device() {
  fail("this program cannot use a GPU; `tensorvet check` can");
}

}  // namespace tensorvet::cuda
