#include "backends/cuda/kernel_support.cuh"

namespace tensorvet::TENSORVET_CUDA_TARGET {
namespace {

template <class T>
__device__ T apply(BinaryOp op, T a, T b) {
  const auto x = static_cast<Wrapping<T>>(a);
  const auto y = static_cast<Wrapping<T>>(b);
  switch (op) {
    case BinaryOp::add: return static_cast<T>(x + y);
    case BinaryOp::subtract: return static_cast<T>(x - y);
    case BinaryOp::multiply: return static_cast<T>(x * y);
    case BinaryOp::divide: break;
  }
  // The lowest integer over -1 is the one quotient that overflows.
  return std::is_integral_v<T> && b == T{-1} ? static_cast<T>(x * y) : a / b;
}

// The operation is an argument and not a template parameter: the branch is uniform, and there
// are a quarter as many kernels to build.
template <class T>
__global__ void binary_kernel(BinaryOp op, const T* a, const T* b, T* out, Walk<3> walk) {
  for (int64_t i = thread_in_grid(); i < walk.count; i += threads_in_grid()) {
    const Offsets<3> at = locate(walk, i);
    out[at.of[2]] = apply(op, a[at.of[0]], b[at.of[1]]);
  }
}

}  // namespace

cudaError_t launch_binary(BinaryOp op, Scalar scalar, const void* a, const void* b, void* out,
                          const Walk<3>& walk, int max_blocks) {
  return with_scalar(scalar, [&](auto zero) {
    using T = decltype(zero);
    return launch_over(binary_kernel<T>, walk.count, max_blocks, op, static_cast<const T*>(a),
                       static_cast<const T*>(b), static_cast<T*>(out), walk);
  });
}

}  // namespace tensorvet::TENSORVET_CUDA_TARGET
