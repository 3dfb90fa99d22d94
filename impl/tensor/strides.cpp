#include "tensor/strides.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace tensorvet {

Dims row_major_strides(const Dims& dims) {
  Dims strides(dims.size());
  int64_t stride = 1;
  for (size_t axis = dims.size(); axis-- > 0;) {
    strides[axis] = stride;
    // Only an empty tensor can be this large, and its strides lead nowhere.
    if (__builtin_mul_overflow(stride, std::max<int64_t>(dims[axis], 1), &stride)) stride = 0;
  }
  return strides;
}

Dims broadcast_strides(const Dims& dims, const Dims& strides, const Dims& target) {
  TV_ASSERT(dims.size() <= target.size());
  Dims result(target.size() - dims.size(), 0);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    result.push_back(dims[axis] == 1 ? 0 : strides[axis]);
  }
  return result;
}

std::vector<int64_t> strided_offsets(const Dims& dims, const Dims& strides, int64_t offset) {
  std::vector<int64_t> offsets(element_count(dims), offset);
  if (offsets.empty()) return offsets;
  // From the last axis outward, repeat the block made so far, a stride further each time.
  int64_t block = 1;
  for (size_t axis = dims.size(); axis-- > 0; block *= dims[axis]) {
    for (int64_t i = block; i < block * dims[axis]; ++i) {
      offsets[i] = offsets[i - block] + strides[axis];
    }
  }
  return offsets;
}

std::vector<int64_t> broadcast_offsets(const Dims& dims, const Dims& target) {
  return strided_offsets(target, broadcast_strides(dims, row_major_strides(dims), target));
}

Dims unravel(int64_t position, const Dims& dims) {
  Dims index(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; position /= dims[axis]) {
    index[axis] = position % dims[axis];
  }
  return index;
}

}  // namespace tensorvet
