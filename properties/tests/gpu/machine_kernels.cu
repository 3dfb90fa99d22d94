#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "properties/tests/gpu/machine_kernels.hpp"

namespace tensorvet::probes {

__global__ void sign_in(int* order) {
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
  order[1 + atomicAdd(order, 1)] =
      ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__global__ void use_warp_functions(int* results) {
  const int lane = threadIdx.x;
  results += ptrdiff_t{lane} * kWarpResults;
  results[0] = __shfl_sync(~0U, lane, 11, 8);
  results[1] = __shfl_up_sync(~0U, lane, 2, 8);
  results[2] = __shfl_down_sync(~0U, lane, 2, 8);
  results[3] = __shfl_xor_sync(~0U, lane, 8, 8);
  results[4] = __ballot_sync(~0U, lane < 3);
  results[5] = __match_any_sync(~0U, lane / 4);
  results[6] = __reduce_min_sync(~0U, lane - 5) + __reduce_add_sync(~0U, lane);
  results[7] = 10 * __any_sync(~0U, lane == 9) + __all_sync(~0U, lane != 9);
  results[8] = __syncthreads_count(lane % 4 == 0);
  results[9] = lane < 12 ? __activemask() : 0;
}

__global__ void narrow(const float* values, int* bits, int count) {
  for (int i = 0; i < count; ++i) {
    *bits++ = __half_as_ushort(__float2half(values[i]));
    *bits++ = __bfloat16_as_ushort(__float2bfloat16(values[i]));
  }
}

__global__ void pass_message(int* memory, bool with_fence) {
  if (blockIdx.x == 0) {
    memory[1] = 7;
    if (with_fence) __threadfence();
    atomicExch(memory, 1);
  } else {
    while (*static_cast<volatile int*>(memory) == 0) {
    }
    memory[2] = memory[1];
  }
}

__global__ void relay_in_warp(int* memory, bool through_lane_one) {
  const unsigned lane = threadIdx.x;
  if (lane == 0) memory[0] = 7;
  if (lane < 2 && through_lane_one) __syncwarp(0b011);
  if (lane == 1 || lane == 2) __syncwarp(0b110);
  if (lane == 2) memory[1] = memory[0];
  __syncthreads();
}

__global__ void store_in_one_place(int* memory, int factor) { *memory = threadIdx.x * factor + 1; }

__global__ void rely_on_an_earlier_block(int* memory) {
  __shared__ int kept;
  if (blockIdx.x == 0) kept = memory[2];
  __syncthreads();
  memory[blockIdx.x] = kept;
}

__global__ void read_shared_at(int* memory, int index) {
  __shared__ int first[4], second[4];
  for (int i = 0; i < 4; ++i) first[i] = second[i] = memory[i];
  const int* volatile through = first;
  memory[0] = through[index];
}

__global__ void read_at(const int* memory, int* result, int index) { *result = memory[index]; }

}  // namespace tensorvet::probes
