__global__ void negate(const float* x, float* y, size_t size) {
  const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if (i < size) y[i] = -x[i];
}
