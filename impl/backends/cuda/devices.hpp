#pragma once

#include <memory>

#include "device/device.hpp"

// The project's CUDA kernels as a Device, from one source.

namespace tensorvet::cuda {

// On a GPU. Throws if there is none, or if the build found no nvcc.
std::unique_ptr<Device> make_device();

}  // namespace tensorvet::cuda

namespace tensorvet::cuda_host {

// On the CPU.
std::unique_ptr<Device> make_device();

}  // namespace tensorvet::cuda_host
