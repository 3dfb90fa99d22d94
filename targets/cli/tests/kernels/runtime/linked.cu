// With linked_part.cu, a program of relocatable device code. An argument makes it call the driver.

extern "C" [[gnu::weak]] int cuInit(unsigned flags);

extern __device__ int offset;
__device__ int twice(int x);

__global__ void combine(int* y) {
  __shared__ int tile[32];
  tile[threadIdx.x] = twice(threadIdx.x);
  __syncthreads();
  y[threadIdx.x] = tile[31 - threadIdx.x] + offset;
}

int main(int count, char**) {
  if (count > 1) cuInit(0);
  const int value = 100;
  int* y;
  cudaMallocManaged(&y, 32 * sizeof(int));
  cudaMemcpyToSymbol(offset, &value, sizeof value);
  combine<<<1, 32>>>(y);
  return cudaDeviceSynchronize() == cudaSuccess && y[1] == 160 ? 0 : 1;
}
