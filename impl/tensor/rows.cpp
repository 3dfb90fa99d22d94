#include "tensor/rows.hpp"

#include "base/error.hpp"

namespace tensorvet {

Dims with_rows(Dims dims, int64_t rows) {
  dims.front() = rows;
  return dims;
}

Tensor slice_rows(const Tensor& tensor, int64_t begin, int64_t end) {
  TV_ASSERT(0 <= begin && begin <= end && end <= row_count(tensor));
  // The strides of an empty view may lead outside the storage.
  const bool is_empty = begin == end || tensor.size() == 0;
  const int64_t offset = tensor.offset() + (is_empty ? 0 : begin * tensor.strides().front());
  return {tensor.dtype(), with_rows(tensor.dims(), end - begin), tensor.strides(), offset,
          tensor.storage()};
}

Tensor take_rows(const Tensor& tensor, std::span<const int64_t> rows) {
  Tensor taken(tensor.dtype(), with_rows(tensor.dims(), std::ssize(rows)));
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    slice_rows(taken, i, i + 1).assign(slice_rows(tensor, rows[i], rows[i] + 1));
  }
  return taken;
}

void put_rows(const Tensor& tensor, std::span<const int64_t> rows, const Tensor& values) {
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    slice_rows(tensor, rows[i], rows[i] + 1).assign(slice_rows(values, i, i + 1));
  }
}

}  // namespace tensorvet
