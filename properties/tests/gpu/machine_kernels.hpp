#pragma once

#include <cuda_runtime.h>

// Kernels for the tests of cuda-host itself. They are built with its instrumentation.

namespace tensorvet::probes {

// Each thread appends its number in the grid to `order`, whose first element counts them.
__global__ void sign_in(int* order);

// Each of one warp's lanes writes kWarpResults numbers.
inline constexpr int kWarpResults = 10;
__global__ void use_warp_functions(int* results);

// Writes the bits of each float as a half, then as a bfloat16.
__global__ void narrow(const float* values, int* bits, int count);

// Block 1 reads what block 0 wrote, once a flag says so.
__global__ void pass_message(int* memory, bool with_fence);

// Lane 0 writes, and lane 2 reads. They meet only through lane 1, if at all.
__global__ void relay_in_warp(int* memory, bool through_lane_one);

// Every thread stores its number times `factor`, plus 1, in one place.
__global__ void store_in_one_place(int* memory, int factor);

// Reads shared memory that only the first block writes.
__global__ void rely_on_an_earlier_block(int* memory);

// Reads an element of one shared array through a pointer, beside another array.
__global__ void read_shared_at(int* memory, int index);

__global__ void read_at(const int* memory, int* result, int index);

}  // namespace tensorvet::probes
