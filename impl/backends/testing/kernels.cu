#include "backends/testing/kernels.hpp"

namespace tensorvet::faulty {

// It does not ask whether x is aligned.
__global__ void negate_by_fours(const float* x, float* y, int64_t count) {
  for (int64_t i = threadIdx.x; i < count / 4; i += blockDim.x) {
    const float4& four = reinterpret_cast<const float4*>(x)[i];
    reinterpret_cast<float4*>(y)[i] = make_float4(-four.x, -four.y, -four.z, -four.w);
  }
  if (const int64_t tail = count / 4 * 4 + threadIdx.x; tail < count) y[tail] = -x[tail];
}

__global__ void copy_a_row_a_block(const float* x, float* y, int64_t length) {
  for (int64_t i = threadIdx.x; i < length; i += blockDim.x)
    y[blockIdx.y * length + i] = x[blockIdx.y * length + i];
}

__global__ void magnitude_up_to(const float* x, float* y, int64_t last) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i <= last) y[i] = fabsf(x[i]);
}

// There is no barrier between the warps.
__global__ void sum_squares_of_two_warps(const float* x, float* sums, int64_t length) {
  __shared__ float of_second_warp;
  float sum = 0;
  for (int64_t i = threadIdx.x; i < length; i += blockDim.x)
    sum += x[blockIdx.x * length + i] * x[blockIdx.x * length + i];
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x == kWarp) of_second_warp = sum;
  if (threadIdx.x == 0) sums[blockIdx.x] = blockDim.x > kWarp ? sum + of_second_warp : sum;
}

// The last warp's worth of a long row is left out, unless it is whole.
__global__ void least_of_busy_lanes(const float* x, float* least, int64_t length) {
  const auto lesser = [](float a, float b) { return a < b || isnan(a) ? a : b; };
  const int64_t end = length > 512 ? length / kWarp * kWarp : length;
  float own = INFINITY;
  for (int64_t i = threadIdx.x; i < end; i += kWarp) own = lesser(own, x[blockIdx.x * length + i]);
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    own = lesser(own, __shfl_down_sync(~0U, own, distance));
  if (threadIdx.x == 0) least[blockIdx.x] = own;
}

// The addition is not atomic.
__global__ void add_at(float* y, const int64_t* indices, const float* updates, int64_t extent) {
  const int64_t index = indices[blockIdx.x];
  y[index < 0 ? index + extent : index] += updates[blockIdx.x];
}

}  // namespace tensorvet::faulty
