#include "my_kernels.cu"

int main() {
  float* x = nullptr;
  cudaMalloc(&x, 4 * sizeof(float));
  cudaMemset(x, 0, 4 * sizeof(float));
  negate<<<1, 32>>>(x, x, 4);
  return cudaDeviceSynchronize();
}
