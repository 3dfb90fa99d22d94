#pragma once

#include <numeric>

#include "scenario.cuh"

__device__ int totals[4] = {1, 2, 3, 4};
__constant__ int factors[4];
__managed__ int counter = 5;

__global__ void scale_totals() {
  totals[threadIdx.x] *= factors[threadIdx.x];
  atomicAdd(&counter, 1);
}

SCENARIO(allocations) {
  size_t before, after, total;
  int* large;
  OK(cudaMemGetInfo(&before, &total));
  OK(cudaMalloc(&large, 64 << 20));
  OK(cudaMemGetInfo(&after, &total));
  EXPECT(after < before);
  OK(cudaFree(large));
  GIVES(cudaErrorMemoryAllocation, cudaMalloc(&large, 2 * total));

  int* x = filled(1);
  int* y = filled(2);
  std::vector<int> host(2 * kCount);
  if (planted("use_after_free") || planted("double_free")) cudaFree(x);
  add<<<1, kCount>>>(y, planted("double_free") ? y : x);
  if (planted("host_read")) host[0] = y[3];  // host_read
  if (planted("host_write")) y[3] = 0;       // host_write
  if (planted("long_copy")) cudaMemcpy(host.data(), y, kBytes + 4, cudaMemcpyDefault);  // long_copy
  if (planted("swapped_copy"))
    cudaMemcpy(y, host.data(), 8, cudaMemcpyDeviceToHost);  // swapped_copy
  EXPECT(all_are(y, 3));
  if (planted("wrong_free")) cudaFreeHost(y);   // wrong_free
  if (!planted("use_after_free")) cudaFree(x);  // double_free
}

SCENARIO(kinds_of_memory) {
  int *managed, *pinned, *mapped;
  std::vector<int> registered(kCount, 4);
  OK(cudaMallocManaged(&managed, kBytes));
  OK(cudaHostAlloc(&pinned, kBytes, cudaHostAllocMapped));
  OK(cudaHostRegister(registered.data(), kBytes, cudaHostRegisterMapped));
  GIVES(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(registered.data(), kBytes, 0));
  OK(cudaHostGetDevicePointer(&mapped, registered.data(), 0));
  std::fill_n(managed, kCount, 1);
  std::fill_n(pinned, kCount, 2);
  OK(cudaMemAdvise(managed, kBytes, cudaMemAdviseSetAccessedBy, {cudaMemLocationTypeDevice, 0}));
  OK(cudaMemPrefetchAsync(managed, kBytes, {cudaMemLocationTypeDevice, 0}, 0));
  add<<<1, kCount>>>(managed, pinned);
  add<<<1, kCount>>>(mapped, managed);
  OK(cudaDeviceSynchronize());
  EXPECT(managed[kCount - 1] == 3 && registered[0] == 7);

  const auto type_of = [](const void* pointer) {
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
  };
  EXPECT(type_of(managed + 1) == cudaMemoryTypeManaged && type_of(pinned) == cudaMemoryTypeHost);
  EXPECT(type_of(filled(0)) == cudaMemoryTypeDevice &&
         type_of(&mapped) == cudaMemoryTypeUnregistered);
  OK(cudaHostUnregister(registered.data()));
  GIVES(cudaErrorHostMemoryNotRegistered, cudaHostUnregister(registered.data()));
  OK(cudaFreeHost(pinned));
  OK(cudaFree(managed));
}

SCENARIO(pitched_copies) {
  char box[3][4][5], part[2][2][2], rows[2][3];
  std::iota(&box[0][0][0], &box[0][0][0] + sizeof box, 0);
  cudaPitchedPtr memory;
  OK(cudaMalloc3D(&memory, {5, 4, 3}));
  EXPECT(memory.pitch > 5);
  cudaMemcpy3DParms copy{};
  copy.kind = cudaMemcpyDefault;
  copy.srcPtr = {box, 5, 5, 4};
  copy.dstPtr = memory;
  copy.extent = {5, 4, 3};
  OK(cudaMemcpy3D(&copy));
  copy.srcPtr = memory;
  copy.srcPos = {3, 2, 1};
  copy.dstPtr = {part, 2, 2, 2};
  copy.extent = {2, 2, 2};
  OK(cudaMemcpy3D(&copy));
  EXPECT(part[0][0][0] == box[1][2][3] && part[1][1][1] == box[2][3][4]);

  OK(cudaMemset2D(memory.ptr, memory.pitch, 99, 2, 2));
  OK(cudaMemcpy2D(rows, 3, memory.ptr, memory.pitch, 3, 2, cudaMemcpyDeviceToHost));
  EXPECT(rows[0][0] == 99 && rows[1][1] == 99 && rows[1][2] == box[0][1][2]);
  GIVES(cudaErrorInvalidPitchValue,
        cudaMemcpy2D(rows, 2, memory.ptr, memory.pitch, 3, 2, cudaMemcpyDefault));
}

SCENARIO(symbols) {
  int numbers[4] = {2, 2, 3, 3};
  const size_t offset = planted("past_a_symbol") ? 4 : 0;
  OK(cudaMemcpyToSymbol(factors, numbers, sizeof numbers, offset));  // past_a_symbol
  counter += 1;
  scale_totals<<<1, 4>>>();
  OK(cudaMemcpyFromSymbol(numbers, totals, 8, 8));
  EXPECT(numbers[0] == 9 && numbers[1] == 12 && counter == 10);

  size_t size;
  void* address;
  OK(cudaGetSymbolSize(&size, totals));
  OK(cudaGetSymbolAddress(&address, totals));
  OK(cudaMemcpy(numbers, address, size, cudaMemcpyDeviceToHost));
  EXPECT(size == 16 && numbers[1] == 4);
}

SCENARIO(pools) {
  const cudaStream_t owner = new_stream(), user = new_stream();
  const cudaEvent_t event = new_event();
  int *x, *y = filled(1);
  OK(cudaMallocAsync(&x, kBytes, owner));
  set<<<1, kCount, 0, owner>>>(x, 2);
  OK(cudaStreamSynchronize(owner));
  add<<<1, kCount, 0, user>>>(y, x);

  cudaMemPool_t pool;
  uint64_t used;
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
  EXPECT(used >= kBytes);
  OK(cudaEventRecord(event, user));
  if (!planted("early_free")) OK(cudaStreamWaitEvent(owner, event));
  OK(cudaFreeAsync(x, owner));  // early_free
  OK(cudaDeviceSynchronize());
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
  EXPECT(used == 0 && all_are(y, 3));
}

SCENARIO(two_devices) {
  if (!has_two_devices()) return;
  int* first = filled(1);
  const cudaStream_t stream = new_stream();
  const cudaEvent_t event = new_event();
  OK(cudaSetDevice(1));
  int* second = filled(2);
  int* copy = filled(0);
  OK(cudaMemcpyPeer(copy, 1, first, 0, kBytes));
  if (planted("wrong_stream")) set<<<1, kCount, 0, stream>>>(second, 0);  // wrong_stream
  if (planted("wrong_event")) cudaEventRecord(event);                     // wrong_event
  add<<<1, kCount>>>(second, copy);
  if (!planted("wrong_device")) OK(cudaDeviceEnablePeerAccess(0, 0));
  add<<<1, kCount>>>(second, first);
  EXPECT(all_are(second, 4));
  counter = 20;
  scale_totals<<<1, 4>>>();
  OK(cudaDeviceSynchronize());
  OK(cudaSetDevice(0));
  scale_totals<<<1, 4>>>();
  OK(cudaDeviceSynchronize());
  EXPECT(counter == 28);
}
