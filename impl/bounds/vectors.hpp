#pragma once

#include <cstdint>

namespace tensorvet {

// Vectors of one length whose elements lie in a tensor: a matrix's rows or columns, or what a
// window covers at each stop. Each has `cells` places, which repeat `depth` times, `stride` apart.
template <class Number>
struct Vectors {
  const Number* elements;
  int64_t count;
  int64_t depth;
  int64_t stride;
  int64_t between;  // From one vector's places to the next one's, unless they are listed.
  int64_t cells = 1;
  const int64_t* listed = nullptr;  // [count, cells]. A negative place is padding.

  static Vectors rows(const Number* matrix, int64_t rows, int64_t columns) {
    return {matrix, rows, columns, 1, columns};
  }
  static Vectors columns(const Number* matrix, int64_t rows, int64_t columns) {
    return {matrix, columns, rows, columns, 1};
  }

  int64_t length() const { return depth * cells; }

  // Null for padding, which makes no term.
  const Number* at(int64_t vector, int64_t repeat, int64_t cell) const {
    const int64_t place =
        listed != nullptr ? listed[vector * cells + cell] : vector * between + cell;
    return place < 0 ? nullptr : elements + place + repeat * stride;
  }
};

}  // namespace tensorvet
