#pragma once

#include <cuda_runtime.h>

#include <cstdint>

// Each is right for some launches, and cuda_faults.cpp says for which.

namespace tensorvet::faulty {

inline constexpr int kWarp = 32;
inline constexpr int kTeam = 2 * kWarp;

__global__ void negate_by_fours(const float* x, float* y, int64_t count);
__global__ void copy_a_row_a_block(const float* x, float* y, int64_t length);
__global__ void magnitude_up_to(const float* x, float* y, int64_t last);

// A block for each row.
__global__ void sum_squares_of_two_warps(const float* x, float* sums, int64_t length);
__global__ void least_of_busy_lanes(const float* x, float* least, int64_t length);

__global__ void add_at(float* y, const int64_t* indices, const float* updates, int64_t extent);

}  // namespace tensorvet::faulty
