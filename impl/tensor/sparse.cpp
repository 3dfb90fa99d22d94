#include "tensor/sparse.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "tensor/rows.hpp"

namespace tensorvet {
namespace {

constexpr std::array<std::string_view, 3> kStorageNames{"dense", "row_sparse", "csr"};

void require_dims(std::string_view part, const Dims& actual, const Dims& expected) {
  if (actual == expected) return;
  fail("the shape of {} is {}, and should be {}", part, bracketed(actual), bracketed(expected));
}

// The next `count` indices, the first of which has the number `first`.
void require_ascending(const IndexStream& indices, int64_t first, int64_t count, int64_t limit,
                       std::string_view noun) {
  for (int64_t i = first, previous = -1; i < first + count; ++i) {
    const int64_t index = indices.next();
    if (index < 0 || index >= limit) {
      fail("indices[{}] is {}, but the shape has {}", i, index, counted(limit, noun));
    }
    if (index <= previous) {
      fail("indices[{}] is {} after {}; the {}s must ascend", i, index, previous, noun);
    }
    previous = index;
  }
}

void validate_csr(const Dims& dims, const IndexStream& indptr, const IndexStream& columns) {
  const int64_t stored = columns.dims.front();
  if (stored == 0 && indptr.dims.front() == 0) return;
  if (indptr.dims.front() - 1 != dims[0]) {
    fail("indptr has length {}, and should have one more than the {}", indptr.dims.front(),
         counted(dims[0], "row"));
  }
  int64_t start = indptr.next();
  if (start != 0) fail("indptr[0] is {}, not 0", start);
  for (int64_t row = 1; row <= dims[0]; ++row) {
    const int64_t end = indptr.next();
    if (end < start || end > stored) {
      fail("indptr[{}] is {}, outside {} to {}", row, end, start, stored);
    }
    require_ascending(columns, start, end - start, dims[1], "column");
    start = end;
  }
  if (start != stored) fail("indptr ends at {}, for {}", start, counted(stored, "stored value"));
}

Tensor index_array(const Dims& indices) {
  return Tensor::from_integers(DType::int64, {std::ssize(indices)}, indices);
}

}  // namespace

std::string_view name_of(StorageType type) { return kStorageNames[static_cast<size_t>(type)]; }

StorageType parse_storage_type(std::string_view name) {
  const auto* const found = std::ranges::find(kStorageNames, name);
  if (found == kStorageNames.end()) {
    fail("unknown storage type '{}'; the types are {}", name, joined(kStorageNames));
  }
  return static_cast<StorageType>(found - kStorageNames.begin());
}

void validate_sparse(StorageType type, const Dims& dims, const Dims& value_dims,
                     const std::vector<IndexStream>& index_arrays) {
  require_sparse_shape(type, dims);
  const size_t wanted = type == StorageType::csr ? 2 : 1;
  if (index_arrays.size() != wanted) {
    fail("a {} array has {}, not {}", name_of(type), counted(wanted, "index array"),
         index_arrays.size());
  }
  for (const IndexStream& each : index_arrays) {
    if ((each.dtype != DType::int64 && each.dtype != DType::int32) || each.dims.size() != 1) {
      fail("an index array is an int64 or int32 vector, not {}{}", name_of(each.dtype),
           bracketed(each.dims));
    }
  }
  const IndexStream& indices = index_arrays.back();
  const int64_t stored = indices.dims.front();
  if (type == StorageType::csr) {
    require_dims("the values", value_dims, {stored});
    validate_csr(dims, index_arrays.front(), indices);
  } else {
    require_dims("the values", value_dims, with_rows(dims, stored));
    require_ascending(indices, 0, stored, dims.front(), "row");
  }
}

SparseTensor::SparseTensor(StorageType type, Dims dims, Tensor values,
                           std::vector<Tensor> index_arrays)
    : type_(type),
      dims_(std::move(dims)),
      values_(std::move(values)),
      index_arrays_(std::move(index_arrays)) {
  std::vector<IndexStream> streams;
  for (const Tensor& array : index_arrays_) {
    const auto next = [&array, i = int64_t{0}]() mutable {
      return signed_value(array.dtype(), array.bits_at(i++ * array.strides().front()));
    };
    streams.push_back({array.dtype(), array.dims(), next});
  }
  validate_sparse(type_, dims_, values_.dims(), streams);
}

SparseTensor SparseTensor::never_filled(StorageType type, DType dtype, const Dims& dims) {
  require_sparse_shape(type, dims);
  if (type == StorageType::csr) {
    return {type, dims, Tensor(dtype, {0}), {index_array({}), index_array({})}};
  }
  return {type, dims, Tensor(dtype, with_rows(dims, 0)), {index_array({})}};
}

void require_sparse_shape(StorageType type, const Dims& dims) {
  if (type == StorageType::dense) fail("a sparse array is row_sparse or csr, not dense");
  if (!Shape(dims).is_known() || (type == StorageType::csr ? dims.size() != 2 : dims.empty())) {
    fail("a {} array cannot have shape {}", name_of(type), bracketed(dims));
  }
}

SparseTensor SparseTensor::from_dense(StorageType type, const Tensor& dense) {
  const Dims& dims = dense.dims();
  require_sparse_shape(type, dims);
  const std::vector<uint64_t> elements = dense.bits();
  const int64_t width = elements.empty() ? 0 : dense.size() / dims[0];
  Dims indices;
  if (type == StorageType::row_sparse) {
    for (int64_t i = 0; i < dense.size(); ++i) {
      const bool row_is_stored = !indices.empty() && indices.back() == i / width;
      if (elements[i] != 0 && !row_is_stored) indices.push_back(i / width);
    }
    return {type, dims, take_rows(dense, indices), {index_array(indices)}};
  }
  Dims indptr{0};
  std::vector<uint64_t> values;
  for (int64_t row = 0; row < dims[0]; ++row) {
    for (int64_t column = 0; column < width; ++column) {
      if (elements[row * width + column] == 0) continue;
      indices.push_back(column);
      values.push_back(elements[row * width + column]);
    }
    indptr.push_back(std::ssize(values));
  }
  return {type,
          dims,
          Tensor::from_bits(dense.dtype(), {std::ssize(values)}, values),
          {index_array(indptr), index_array(indices)}};
}

Tensor SparseTensor::to_dense() const {
  Tensor dense(dtype(), dims_);
  Dims positions = indices();
  if (type_ == StorageType::row_sparse) {
    put_rows(dense, positions, values_);
    return dense;
  }
  const Dims indptr = index_arrays_.front().integers();
  for (int64_t row = 0; row + 1 < std::ssize(indptr); ++row) {
    for (int64_t i = indptr[row]; i < indptr[row + 1]; ++i) positions[i] += row * dims_[1];
  }
  put_rows(dense.whole_storage(), positions, values_);
  return dense;
}

bool same_contents(const SparseTensor& a, const SparseTensor& b) {
  return a.type() == b.type() && a.dims() == b.dims() && same_contents(a.values(), b.values()) &&
         same_tensors(a.index_arrays(), b.index_arrays());
}

bool same_array(const Array& a, const Array& b) {
  if (a.index() != b.index()) return false;
  if (const auto* dense = std::get_if<Tensor>(&a))
    return same_contents(*dense, std::get<Tensor>(b));
  const auto* sparse = std::get_if<SparseTensor>(&a);
  return sparse == nullptr || same_contents(*sparse, std::get<SparseTensor>(b));
}

Tensor dense_form(const Array& array) {
  if (std::holds_alternative<NoArray>(array)) fail("the array has no shape or storage");
  const auto* dense = std::get_if<Tensor>(&array);
  return dense != nullptr ? *dense : std::get<SparseTensor>(array).to_dense();
}

StorageType storage_type_of(const Array& array) {
  const auto* sparse = std::get_if<SparseTensor>(&array);
  return sparse != nullptr ? sparse->type() : StorageType::dense;
}

Array stored_as(StorageType type, const Tensor& dense) {
  return type == StorageType::dense ? Array(dense) : SparseTensor::from_dense(type, dense);
}

std::string type_text(const SparseTensor& tensor) {
  return formatted("{} {}{}", name_of(tensor.type()), name_of(tensor.dtype()),
                   bracketed(tensor.dims()));
}

}  // namespace tensorvet
