#pragma once

#include <vector>

#include "tensor/shape.hpp"

namespace tensorvet {

// 0, 1, ..., count - 1
Dims counting(int64_t count);

// The quotient rounded up, for a positive `size`. It cannot overflow.
inline int64_t parts_in(int64_t count, int64_t size) {
  return count / size + (count % size > 0 ? 1 : 0);
}

// Turns an axis in [-rank, rank) into one in [0, rank). Throws for any other.
int64_t normalize_axis(int64_t axis, int64_t rank);

// The same for each, and throws if two are one axis.
Dims normalize_axes(const Dims& axes, int64_t rank);

// Turns an index in [-extent, extent) into one in [0, extent). Throws for any other.
int64_t normalize_index(int64_t index, int64_t extent);

// A row-major tensor as [outer, extent, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Dims& dims, int64_t axis);

  int64_t position(int64_t before, int64_t along, int64_t after) const {
    return (before * extent + along) * inner + after;
  }

  // Calls `visit` with the positions of each line of elements along the axis. An empty tensor has
  // none.
  template <class Visit>
  void for_each_line(Visit visit) const {
    Dims line(outer == 0 ? 0 : extent);
    for (int64_t before = 0; before < outer; ++before) {
      for (int64_t after = 0; after < inner; ++after) {
        for (int64_t i = 0; i < extent; ++i) line[i] = position(before, i, after);
        visit(line);
      }
    }
  }

  int64_t outer;
  int64_t extent;
  int64_t inner;
};

}  // namespace tensorvet
