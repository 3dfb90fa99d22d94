#pragma once

#include "tensor/shape.hpp"

namespace tensorvet {

// Strides and offsets count elements, not bytes.

Dims row_major_strides(const Dims& dims);

// Strides that read a view of `dims` and `strides` as if it had the larger shape `target`.
Dims broadcast_strides(const Dims& dims, const Dims& strides, const Dims& target);

// Where each element of a view lies, in row-major order of its indices.
std::vector<int64_t> strided_offsets(const Dims& dims, const Dims& strides, int64_t offset = 0);

// Where each element of `target` comes from in a row-major tensor of `dims` that is broadcast to
// it.
std::vector<int64_t> broadcast_offsets(const Dims& dims, const Dims& target);

// The index of the element at a row-major position.
Dims unravel(int64_t position, const Dims& dims);

}  // namespace tensorvet
