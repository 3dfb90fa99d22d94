#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tensor/tensor.hpp"

namespace tensorvet {

// The numbers are MXNet's.
TV_ENUM(inline, StorageType, dense, row_sparse, csr)

std::string_view name_of(StorageType type);
StorageType parse_storage_type(std::string_view name);

// The stored values, and the index arrays that say where they belong. All other elements are +0.
//
//                values                 index arrays, each int64 or int32
//   row_sparse   [stored rows, ...]     the rows, ascending
//   csr          [stored elements]      indptr [rows + 1]; the columns, ascending in each row
//
// A csr array that was never filled has an empty indptr. It equals one of zeros, and is kept apart
// from it so that a file is rewritten as it was.
class SparseTensor {
 public:
  // Throws unless the parts are as above.
  SparseTensor(StorageType type, Dims dims, Tensor values, std::vector<Tensor> index_arrays);

  static SparseTensor never_filled(StorageType type, DType dtype, const Dims& dims);

  // Stores each row or element that has a bit set, so -0 comes back as -0.
  static SparseTensor from_dense(StorageType type, const Tensor& dense);

  StorageType type() const { return type_; }
  DType dtype() const { return values_.dtype(); }
  const Dims& dims() const { return dims_; }
  const Tensor& values() const { return values_; }
  const std::vector<Tensor>& index_arrays() const { return index_arrays_; }

  // The stored rows, or the columns of the stored elements.
  Dims indices() const { return index_arrays_.back().integers(); }

  Tensor to_dense() const;

 private:
  StorageType type_;
  Dims dims_;
  Tensor values_;
  std::vector<Tensor> index_arrays_;
};

// Throws unless a sparse array of this type can have this shape.
void require_sparse_shape(StorageType type, const Dims& dims);

// An index array that need not be in memory.
struct IndexStream {
  DType dtype;
  Dims dims;
  std::function<int64_t()> next;
};

// What SparseTensor demands of its parts. Each index array is read once, in order.
void validate_sparse(StorageType type, const Dims& dims, const Dims& value_dims,
                     const std::vector<IndexStream>& index_arrays);

// MXNet's array with no shape and no storage.
struct NoArray {};

using Array = std::variant<NoArray, Tensor, SparseTensor>;

// Throws if it is a NoArray.
Tensor dense_form(const Array& array);

StorageType storage_type_of(const Array& array);
Array stored_as(StorageType type, const Tensor& dense);

// The same storage type, and the same contents in every part.
bool same_contents(const SparseTensor& a, const SparseTensor& b);
bool same_array(const Array& a, const Array& b);

// "csr float32[2, 3]"
std::string type_text(const SparseTensor& tensor);

template <>
struct StoredAs<SparseTensor> {
  struct Type {
    StorageType storage;
    Dims shape;
    Tensor values;
    std::vector<Tensor> indices;

    TV_FIELDS(storage, shape, values, indices)
  };
  static Type of(const SparseTensor& it) {
    return {it.type(), it.dims(), it.values(), it.index_arrays()};
  }
  static SparseTensor back(const Type& it) { return {it.storage, it.shape, it.values, it.indices}; }
};

}  // namespace tensorvet
