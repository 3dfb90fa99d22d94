#pragma once

#include <cuda_runtime.h>

#include <cstdint>

// The kernels' launchers. Kernels see none of the project's other headers, so they share no
// arithmetic with the reference that judges them.

namespace tensorvet::TENSORVET_CUDA_TARGET {

enum class Scalar : uint8_t { float32, float64, int32, int64 };
enum class BinaryOp : uint8_t { add, subtract, multiply, divide };

constexpr int kMaxWalkRank = 8;

// A row-major walk over one shape in several strided operands at once. Innermost axis first.
template <int Operands>
struct Walk {
  int64_t count;
  int rank;
  int64_t extents[kMaxWalkRank];
  int64_t strides[kMaxWalkRank][Operands];
};

// The walk's operands are a, b and out. `out` may be the very view of either input.
cudaError_t launch_binary(BinaryOp op, Scalar scalar, const void* a, const void* b, void* out,
                          const Walk<3>& walk, int max_blocks);

// out[i] is the sum over `terms` from the i-th position of `rows`.
cudaError_t launch_reduce_sum(Scalar scalar, const void* x, void* out, const Walk<1>& rows,
                              const Walk<1>& terms, int max_blocks);

}  // namespace tensorvet::TENSORVET_CUDA_TARGET
