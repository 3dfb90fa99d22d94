#pragma once

#include <initializer_list>

#include "gpu/kernels/launchers.cuh"
#include "runner/device.hpp"

namespace tensorvet::cuda {

// Throws unless the call succeeded. An error that leaves the device unusable is a DeviceError.
void check(cudaError_t status, std::string_view call = "a launch");

// Both throw Unsupported for what no kernel takes.
View view_of(const Tensor& tensor);
void require_kernel_rank(int64_t rank, int most = kMaxViewRank);

// Other views of a tensor's storage. `shift` counts elements.
Tensor restrided(const Tensor& tensor, const Dims& dims, const Dims& strides, int64_t shift = 0);
Tensor broadcast_to(const Tensor& tensor, const Dims& dims);
Tensor with_axes(const Tensor& tensor, const Dims& axes);
Tensor with_axis_last(const Tensor& tensor, int64_t axis);
Tensor narrowed_to(const Tensor& tensor, int64_t axis, int64_t start, int64_t length);

// Of a tensor whose last axis is the row.
Rows rows_of(const Tensor& tensor);

// The narrowest of float32, float64 and int64 that holds them all; float64 for a mixture.
DType working_dtype(std::initializer_list<DType> dtypes);

// What a binding needs of its device.
class Queue {
 public:
  Queue(Device& device, int max_blocks) : device_(device), max_blocks_(max_blocks) {}

  Launch in(DType working) const;
  Launch untyped() const { return in(DType::int64); }

  // Contiguous, and not yet written.
  Tensor scratch(DType dtype, const Dims& dims) const;

  Tensor upload(const Tensor& host) const { return host.over(device_.to_device(*host.storage())); }
  Dims integers(const Tensor& tensor) const;

  // In row-major order, whatever the two shapes. It casts if the dtypes differ.
  void copy(const Tensor& from, const Tensor& to) const;

  // `x` is `rows`. Few long rows are folded in parts first, to give every block work.
  void reduce(const Folding& folding, const Tensor& x, const Tensor& out, Rows rows) const;

 private:
  Device& device_;
  int max_blocks_;
};

}  // namespace tensorvet::cuda
