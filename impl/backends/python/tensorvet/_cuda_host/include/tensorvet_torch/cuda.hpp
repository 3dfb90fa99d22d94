// ATen's streams and guards. There is one GPU.

#pragma once

#include <cuda_runtime_api.h>

#include <tensorvet_torch/options.hpp>

#define C10_CUDA_CHECK(call)                                          \
  do {                                                                \
    const cudaError_t tensorvet_error = call;                         \
    TORCH_CHECK(tensorvet_error == cudaSuccess,                       \
                "CUDA error: ", cudaGetErrorString(tensorvet_error)); \
  } while (false)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())

// Of cuda-host's runtime, through which Python sees the same streams.
extern "C" cudaStream_t* tensorvet_current_stream();
extern "C" cudaStream_t tensorvet_pooled_stream();

namespace tensorvet_torch {

struct Guard {
  template <class... Any>
  explicit Guard(const Any&...) {}
};

}  // namespace tensorvet_torch

namespace c10 {

using DeviceGuard = tensorvet_torch::Guard;
using OptionalDeviceGuard = tensorvet_torch::Guard;

namespace cuda {

struct CUDAStream {
  cudaStream_t handle = nullptr;

  operator cudaStream_t() const { return handle; }
  cudaStream_t stream() const { return handle; }
  DeviceIndex device_index() const { return 0; }
  void synchronize() const { C10_CUDA_CHECK(cudaStreamSynchronize(handle)); }
};

inline CUDAStream getCurrentCUDAStream(int /*device*/ = -1) {
  return {*tensorvet_current_stream()};
}
inline CUDAStream getDefaultCUDAStream(int /*device*/ = -1) { return {}; }
inline CUDAStream getStreamFromPool(bool /*is_urgent*/ = false, int /*device*/ = -1) {
  return {tensorvet_pooled_stream()};
}
inline void setCurrentCUDAStream(CUDAStream stream) { *tensorvet_current_stream() = stream; }

class CUDAStreamGuard {
 public:
  explicit CUDAStreamGuard(CUDAStream stream) { setCurrentCUDAStream(stream); }
  CUDAStreamGuard(const CUDAStreamGuard&) = delete;
  ~CUDAStreamGuard() { setCurrentCUDAStream(outer_); }

 private:
  CUDAStream outer_ = getCurrentCUDAStream();
};

using CUDAGuard = tensorvet_torch::Guard;
using OptionalCUDAGuard = tensorvet_torch::Guard;

inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count() { return 1; }

}  // namespace cuda
}  // namespace c10

namespace at::cuda {

using namespace c10::cuda;

inline cudaDeviceProp* getDeviceProperties(int /*device*/) {
  static cudaDeviceProp properties;
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, 0));
  return &properties;
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(0); }
inline int warp_size() { return C10_WARP_SIZE; }

}  // namespace at::cuda

namespace torch {

using NoGradGuard = tensorvet_torch::Guard;

namespace cuda {

inline bool is_available() { return true; }
inline void synchronize(int64_t /*device*/ = -1) { C10_CUDA_CHECK(cudaDeviceSynchronize()); }

}  // namespace cuda
}  // namespace torch

#ifdef __CUDACC__
template <class Number, class Addend>
__device__ Number gpuAtomicAdd(Number* address, Addend addend) {
  return atomicAdd(address, static_cast<Number>(addend));
}

template <class Native, class Addend>
__device__ auto gpuAtomicAdd(tensorvet_torch::ShortFloat<Native>* address, Addend addend) {
  using Short = tensorvet_torch::ShortFloat<Native>;
  return Short(
      atomicAdd(reinterpret_cast<Native*>(address), static_cast<Short>(addend).operator Native()));
}
#endif
