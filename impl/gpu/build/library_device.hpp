#pragma once

#include "base/files.hpp"
#include "gpu/devices.hpp"

namespace tensorvet {

// The operators that a built CUDA file binds, on the memory and under the eye of `device`.
std::unique_ptr<Device> load_kernel_library(const Path& library,
                                            std::unique_ptr<KernelDevice> device);

}  // namespace tensorvet
