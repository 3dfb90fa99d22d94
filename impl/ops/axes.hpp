#pragma once

#include <vector>

#include "tensor/shape.hpp"

namespace tensorvet {

// Turns an axis in [-rank, rank) into one in [0, rank). Throws for any other.
int64_t normalize_axis(int64_t axis, int64_t rank);

// The same for each, and throws if two are one axis.
Dims normalize_axes(const Dims& axes, int64_t rank);

// A row-major tensor as [outer, extent, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Dims& dims, int64_t axis);

  int64_t position(int64_t before, int64_t along, int64_t after) const {
    return (before * extent + along) * inner + after;
  }

  int64_t outer;
  int64_t extent;
  int64_t inner;
};

}  // namespace tensorvet
