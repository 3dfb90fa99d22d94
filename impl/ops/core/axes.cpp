#include "ops/core/axes.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"

namespace tensorvet {

Dims counting(int64_t count) {
  Dims numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Dims normalize_axes(const Dims& axes, int64_t rank) {
  Dims normalized;
  for (const int64_t given : axes) {
    const int64_t axis = normalize_axis(given, rank);
    if (std::ranges::count(normalized, axis) != 0) fail("axis {} is named twice", given);
    normalized.push_back(axis);
  }
  return normalized;
}

int64_t normalize_index(int64_t index, int64_t extent) {
  if (index < -extent || index >= extent)
    fail("index {} is out of range for extent {}", index, extent);
  return index < 0 ? index + extent : index;
}

AroundAxis::AroundAxis(const Dims& dims, int64_t axis)
    : outer(element_count(std::span(dims).first(axis))),
      extent(dims[axis]),
      inner(element_count(std::span(dims).subspan(axis + 1))) {
  // Loops over an empty tensor then end at once, however long its other axes.
  if (element_count(dims) == 0) outer = 0;
}

}  // namespace tensorvet
