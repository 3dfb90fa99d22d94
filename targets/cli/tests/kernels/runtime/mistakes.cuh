// Each of these is a finding on cuda-host, and checks the error that a GPU gives too.

#pragma once

#include <cassert>

#include "kernels.cuh"

__device__ int launches_since_reset = 0;

__global__ void check_positive(int value) {
  ++launches_since_reset;
  assert(value > 0);
}

__global__ void __maxnreg__(255) crowded(float* y) {
  float values[96];
#pragma unroll
  for (int i = 0; i < 96; ++i) values[i] = static_cast<volatile float*>(y)[i];
#pragma unroll
  for (int i = 0; i < 96; ++i) static_cast<volatile float*>(y)[i] = values[95 - i];
}

SCENARIO(mistaken_launches) {
  int* y = filled(0);
  set<<<0, 1>>>(y, 1);  // zero
  GIVES(cudaErrorInvalidValue, cudaGetLastError());
  set<<<dim3(1, 65536), 1>>>(y, 1);  // tall
  GIVES(cudaErrorInvalidValue, cudaGetLastError());
  set<<<1, dim3(64, 32)>>>(y, 1);  // wide
  GIVES(cudaErrorInvalidValue, cudaGetLastError());
  bounded<<<1, 256>>>(y);  // unbounded
  GIVES(cudaErrorInvalidValue, cudaGetLastError());
  OK(cudaFuncSetAttribute(set, cudaFuncAttributeMaxDynamicSharedMemorySize, 60 << 10));
  bounded<<<1, 1, 48 << 10>>>(y);  // greedy
  GIVES(cudaErrorInvalidValue, cudaGetLastError());
  crowded<<<1, 1024>>>(nullptr);  // crowded
  GIVES(cudaErrorLaunchOutOfResources, cudaGetLastError());
  void* arguments[] = {&y, &y};
  const auto error = cudaLaunchCooperativeKernel(reverse_blocks, 9999, 1, arguments);  // crowd
  GIVES(cudaErrorCooperativeLaunchTooLarge, error);
  EXPECT(all_are(y, 0));
}

SCENARIO(mistaken_assertion) {
  void* memory;
  check_positive<<<1, 1>>>(0);
  GIVES(cudaErrorAssert, cudaDeviceSynchronize());
  GIVES(cudaErrorAssert, cudaMalloc(&memory, 4));
  OK(cudaDeviceReset());
  int count;
  check_positive<<<1, 1>>>(1);
  OK(cudaMemcpyFromSymbol(&count, launches_since_reset, sizeof count));
  EXPECT(count == 1);
}

SCENARIO(mistaken_texture) {
  cudaArray_t array;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  OK(cudaMallocArray(&array, &format, 4));
}
