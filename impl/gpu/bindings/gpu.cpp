#include <cuda_runtime.h>

#include "gpu/bindings/cuda_device.hpp"
#include "gpu/devices.hpp"

namespace tensorvet::cuda {

std::unique_ptr<KernelDevice> make_device() {
  cudaDeviceProp properties{};
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, 0); status != cudaSuccess) {
    fail("there is no usable CUDA device ({}); cuda-host runs the same kernels on the CPU",
         cudaGetErrorString(status));
  }
  return std::make_unique<CudaDevice>(properties.name, properties.multiProcessorCount);
}

}  // namespace tensorvet::cuda
