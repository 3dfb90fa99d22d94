// Its first argument names what it does wrong, if anything.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

extern "C" int cublasCreate_v2(void** handle);

constexpr int kCount = 32;

__global__ void reverse(int* y, int written) {
  __shared__ int tile[kCount];
  if (threadIdx.x < written) tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  y[threadIdx.x] = tile[kCount - 1 - threadIdx.x];
}

__global__ void last_wins(int* y) { *y = threadIdx.x; }

__global__ void wait_for(volatile int* flag) {
  while (*flag != -1) continue;
}

int main(int count, char** arguments) {
  const std::string fault = count > 1 ? arguments[1] : "";
  for (int i = 2; i < count; ++i) std::printf("argument %s\n", arguments[i]);
  if (fault == "idle") return 0;
  int* y = nullptr;
  cudaMalloc(&y, kCount * sizeof(int) - (fault == "overrun" ? 4 : 0));
  reverse<<<1, kCount>>>(y, fault == "unwritten" ? 1 : kCount);
  int first = 0;
  cudaMemcpy(&first, y, sizeof first, cudaMemcpyDeviceToHost);
  if (fault.find("race") == 0) last_wins<<<1, kCount>>>(y);
  if (fault == "hang") wait_for<<<1, 1>>>(y);
  if (void* handle = nullptr; fault == "vendor") cublasCreate_v2(&handle);
  if (fault == "sleep") sleep(60);
  if (fault == "abort") std::abort();
  std::fprintf(stderr, "first is %d\n", first);
  return first == kCount - 1 && fault != "race_and_failure" ? 0 : 3;
}
