#pragma once

#include <span>

#include "tensor/tensor.hpp"

// A row is all the elements that share an index on axis 0. Every tensor here has that axis, and
// every row named is within it.

namespace tensorvet {

inline int64_t row_count(const Tensor& tensor) { return tensor.dims().front(); }

// The same dims, but for axis 0.
Dims with_rows(Dims dims, int64_t rows);

// A view of the rows in [begin, end).
Tensor slice_rows(const Tensor& tensor, int64_t begin, int64_t end);

// A copy of these rows, in this order.
Tensor take_rows(const Tensor& tensor, std::span<const int64_t> rows);

// Writes row i of `values` over row `rows[i]` of the tensor.
void put_rows(const Tensor& tensor, std::span<const int64_t> rows, const Tensor& values);

}  // namespace tensorvet
