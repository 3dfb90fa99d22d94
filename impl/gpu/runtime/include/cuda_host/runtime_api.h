#pragma once

// The runtime's calls for memory, streams, events, devices and errors. All work is done at once, so
// every stream is always idle.

#include <cuda_host/language.h>

#include <type_traits>

// NOLINTBEGIN(*-identifier*, *-enum-size, *-macro-parentheses): the names are CUDA's.

inline namespace tensorvet_cuda_host {

enum cudaError : int {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInvalidDevice = 101,
  cudaErrorNotReady = 600,
  cudaErrorIllegalAddress = 700,
  cudaErrorMisalignedAddress = 716,
  cudaErrorInvalidAddressSpace = 717,
  cudaErrorLaunchFailure = 719,
  cudaErrorNotSupported = 801,
  cudaErrorUnknown = 999,
};
using cudaError_t = cudaError;

const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
inline constexpr cudaStream_t cudaStreamLegacy = nullptr;
inline constexpr cudaStream_t cudaStreamPerThread = nullptr;
inline constexpr unsigned cudaStreamDefault = 0;
inline constexpr unsigned cudaStreamNonBlocking = 1;
inline constexpr unsigned cudaEventDefault = 0;
inline constexpr unsigned cudaEventDisableTiming = 2;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);
inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, 0);
}
inline cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, 0);
}
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned = 0) {
  return cudaSuccess;
}
inline cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t = nullptr) { return cudaSuccess; }
inline cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
inline cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }
inline cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }

enum cudaMemcpyKind : int {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};

cudaError_t cudaMalloc(void** memory, size_t size);
cudaError_t cudaMallocManaged(void** memory, size_t size, unsigned flags = 0);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind);
cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind);
cudaError_t cudaMemset(void* to, int byte, size_t size);

template <class T>
cudaError_t cudaMalloc(T** memory, size_t size) {
  return cudaMalloc(reinterpret_cast<void**>(const_cast<std::remove_cv_t<T>**>(memory)), size);
}
template <class T>
cudaError_t cudaMallocManaged(T** memory, size_t size, unsigned flags = 0) {
  return cudaMallocManaged(reinterpret_cast<void**>(memory), size, flags);
}
template <class T>
cudaError_t cudaMallocHost(T** memory, size_t size) {
  return cudaMallocManaged(memory, size);
}
template <class T>
cudaError_t cudaMallocAsync(T** memory, size_t size, cudaStream_t) {
  return cudaMalloc(memory, size);
}
inline constexpr unsigned cudaHostAllocDefault = 0;
template <class T>
cudaError_t cudaHostAlloc(T** memory, size_t size, unsigned /*flags*/) {
  return cudaMallocManaged(memory, size);
}
inline cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return cudaFree(memory); }
TENSORVET_INTRINSIC cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size,
                                                cudaMemcpyKind kind, cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, size, kind);
}
TENSORVET_INTRINSIC cudaError_t cudaMemsetAsync(void* to, int byte, size_t size,
                                                cudaStream_t = nullptr) {
  return cudaMemset(to, byte, size);
}

// A symbol is an ordinary variable here.
template <class T>
TENSORVET_INTRINSIC cudaError_t cudaMemcpyToSymbol(T& symbol, const void* from, size_t size,
                                                   size_t offset = 0,
                                                   cudaMemcpyKind = cudaMemcpyDefault) {
  if (offset + size > sizeof(T)) return cudaErrorInvalidValue;
  return cudaMemcpy(reinterpret_cast<char*>(&symbol) + offset, from, size, cudaMemcpyDefault);
}
template <class T>
TENSORVET_INTRINSIC cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t size,
                                                     size_t offset = 0,
                                                     cudaMemcpyKind = cudaMemcpyDefault) {
  if (offset + size > sizeof(T)) return cudaErrorInvalidValue;
  return cudaMemcpy(to, reinterpret_cast<const char*>(&symbol) + offset, size, cudaMemcpyDefault);
}

template <class T>
TENSORVET_INTRINSIC cudaError_t cudaMemcpyToSymbolAsync(T& symbol, const void* from, size_t size,
                                                        size_t offset = 0,
                                                        cudaMemcpyKind = cudaMemcpyDefault,
                                                        cudaStream_t = nullptr) {
  return cudaMemcpyToSymbol(symbol, from, size, offset);
}
template <class T>
cudaError_t cudaGetSymbolAddress(void** address, T& symbol) {
  *address = &symbol;
  return cudaSuccess;
}

// The limits are those of compute capability 8.0. With one multiprocessor, small cases already go
// round their grid-stride loops.
struct cudaDeviceProp {
  char name[256] = "cuda-host";
  int major = 8;
  int minor = 0;
  int multiProcessorCount = 1;
  int warpSize = 32;
  int maxThreadsPerBlock = 1024;
  int maxThreadsPerMultiProcessor = 2048;
  int maxThreadsDim[3] = {1024, 1024, 64};
  int maxGridSize[3] = {INT32_MAX, 65535, 65535};
  size_t sharedMemPerBlock = size_t{48} << 10;
  size_t sharedMemPerBlockOptin = size_t{163} << 10;
  size_t sharedMemPerMultiprocessor = size_t{164} << 10;
  size_t totalGlobalMem = size_t{4} << 30;
};

enum cudaDeviceAttr : int {
  cudaDevAttrMaxThreadsPerBlock = 1,
  cudaDevAttrMaxGridDimX = 5,
  cudaDevAttrMaxGridDimY = 6,
  cudaDevAttrMaxGridDimZ = 7,
  cudaDevAttrMaxSharedMemoryPerBlock = 8,
  cudaDevAttrWarpSize = 10,
  cudaDevAttrMultiProcessorCount = 16,
  cudaDevAttrMaxThreadsPerMultiProcessor = 39,
  cudaDevAttrComputeCapabilityMajor = 75,
  cudaDevAttrComputeCapabilityMinor = 76,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 97,
};

cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);

enum cudaFuncAttribute : int {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout = 9,
};

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value);

template <class... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute attribute,
                                 int value) {
  return cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), attribute, value);
}

enum cudaFuncCache : int {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};

template <class Kernel>
cudaError_t cudaFuncSetCacheConfig(Kernel, cudaFuncCache) {
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int block_size,
                                                          size_t) {
  if (block_size < 1) return cudaErrorInvalidValue;
  *blocks = cudaDeviceProp().maxThreadsPerMultiProcessor / block_size;
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* block_size, Kernel kernel,
                                               size_t shared = 0, int most = 0) {
  *block_size = most > 0 ? most : cudaDeviceProp().maxThreadsPerBlock;
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, *block_size, shared);
}

}  // namespace tensorvet_cuda_host

// NOLINTEND(*-identifier*, *-enum-size, *-macro-parentheses)
