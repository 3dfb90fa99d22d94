#pragma once

#include <cooperative_groups.h>

#include "scenario.cuh"

struct Mixed {
  char small;
  double large;
};

__global__ void sum_arguments(char a, Mixed b, short c, int* y) {
  y[threadIdx.x] = a + b.small + b.large + c;
}

__global__ void __launch_bounds__(128) bounded(int* y) {
  __shared__ int fixed[256];
  extern __shared__ int rest[];
  fixed[threadIdx.x] = rest[threadIdx.x] = threadIdx.x;
  __syncthreads();
  y[threadIdx.x] = fixed[threadIdx.x ^ 1] - rest[threadIdx.x ^ 1] + 8;
}

__global__ void reverse_blocks(int* y, int* x) {
  x[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  y[blockIdx.x] = x[gridDim.x - 1 - blockIdx.x] + blockIdx.x;
}

SCENARIO(launches) {
  int *x = filled(0), *y = filled(0);
  sum_arguments<<<1, kCount>>>(1, {2, 30}, 400, y);
  EXPECT(all_are(y, 433));
  set<<<1, kCount>>>(x = filled(5), 6);  // An argument launches another kernel.
  EXPECT(all_are(x, 6));

  const cudaLaunchConfig_t launch{1, kCount};
  OK(cudaLaunchKernelEx(&launch, set, y, 9));
  EXPECT(all_are(y, 9));
  void* arguments[] = {&y, &x};
  OK(cudaLaunchCooperativeKernel(reverse_blocks, kCount, 1, arguments));
  EXPECT(all_are(y, kCount - 1));
}

SCENARIO(function_attributes) {
  cudaDeviceProp device;
  cudaFuncAttributes attributes;
  OK(cudaGetDeviceProperties(&device, 0));
  OK(cudaFuncGetAttributes(&attributes, bounded));
  EXPECT(attributes.sharedSizeBytes == 1024 && attributes.maxThreadsPerBlock == 128);
  EXPECT(attributes.maxDynamicSharedSizeBytes == 47 << 10);
  std::printf("sm_%d%d, %d registers\n", device.major, device.minor, attributes.numRegs);

  const int most = device.sharedMemPerBlockOptin - 1024;
  constexpr auto kOptIn = cudaFuncAttributeMaxDynamicSharedMemorySize;
  GIVES(cudaErrorInvalidValue, cudaFuncSetAttribute(bounded, kOptIn, most + 1));
  OK(cudaFuncSetAttribute(bounded, kOptIn, most));
  int* y = filled(0);
  bounded<<<1, kCount, most>>>(y);
  EXPECT(all_are(y, 8));

  int blocks, threads;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 128, most));
  EXPECT(blocks == 1);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, set, 256, 0));
  OK(cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0));
  EXPECT(blocks == threads / 256);
}

SCENARIO(errors) {
  EXPECT(cudaSetDevice(99) == cudaErrorInvalidDevice);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess && cudaPeekAtLastError() == cudaErrorInvalidDevice);
  EXPECT(cudaGetLastError() == cudaErrorInvalidDevice && cudaGetLastError() == cudaSuccess);
  EXPECT(cudaGetErrorString(cudaErrorInvalidDevice) == std::string("invalid device ordinal"));
  EXPECT(cudaGetErrorName(cudaErrorIllegalAddress) == std::string("cudaErrorIllegalAddress"));
}
