#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensor/dtype.hpp"
#include "tensor/shape.hpp"

namespace tensorvet {

// A block of memory that views share. It may lie on a device, where only that device can touch it.
class Storage {
 public:
  // Zeroed host memory.
  explicit Storage(size_t size);

  // Takes over memory from another allocator.
  Storage(void* data, size_t size, void (*release)(void*)) : data_(data, release), size_(size) {}

  uint8_t* data() const { return static_cast<uint8_t*>(data_.get()); }
  size_t size() const { return size_; }
  std::span<uint8_t> bytes() const { return {data(), size_}; }

  // Of host memory that no view uses yet. The new bytes are not zeroed.
  void grow(size_t size);

 private:
  std::unique_ptr<void, void (*)(void*)> data_;
  size_t size_;
};

// Throws on overflow.
int64_t size_in_bytes(DType dtype, const Dims& dims);

// A strided view of a Storage. Copies share the storage. Strides and the offset count elements.
class Tensor {
 public:
  // Empty.
  Tensor();
  // Contiguous and zeroed.
  Tensor(DType dtype, const Dims& dims);

  // Throws unless every element lies inside the storage.
  Tensor(DType dtype, Dims dims, Dims strides, int64_t offset, std::shared_ptr<Storage> storage);

  static Tensor from_bits(DType dtype, const Dims& dims, std::span<const uint64_t> elements);
  static Tensor from_integers(DType dtype, const Dims& dims, std::span<const int64_t> elements);
  static Tensor from_reals(DType dtype, const Dims& dims, std::span<const double> elements);

  DType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  const Dims& strides() const { return strides_; }
  int64_t offset() const { return offset_; }
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  int64_t rank() const { return std::ssize(dims_); }
  int64_t size() const { return element_count(dims_); }

  // The address of the element whose indices are all zero.
  uint8_t* data() const { return storage_->data() + offset_ * size_of(dtype_); }

  // Row-major, and exactly as large as its storage.
  bool is_plain() const;

  // Row-major with no gaps, anywhere in its storage.
  bool is_contiguous() const;

  // True if two indices lead to one element.
  bool overlaps_itself() const;

  // The same view of another storage.
  Tensor over(std::shared_ptr<Storage> storage) const;

  // All of the storage as one axis, the gaps between this view's elements included.
  Tensor whole_storage() const;

  // What follows needs host memory. Elements go in row-major order of their indices.
  std::vector<uint64_t> bits() const;
  std::vector<int64_t> integers() const;
  std::vector<double> reals() const;

  // The element that lies `distance` elements after data().
  uint64_t bits_at(int64_t distance) const;

  void assign(std::span<const uint64_t> elements) const;

  // From a tensor of this dtype and shape, in another storage.
  void assign(const Tensor& source) const;

  // Plain, in a storage of its own.
  Tensor copy() const;

  // This tensor if it is plain, and otherwise a copy.
  Tensor plain() const { return is_plain() ? *this : copy(); }

 private:
  DType dtype_;
  Dims dims_;
  Dims strides_;
  int64_t offset_ = 0;
  std::shared_ptr<Storage> storage_;
};

// The same view of equal bytes, those between the elements included.
bool same(const Tensor& a, const Tensor& b);

// The same dtype, shape and bit patterns, whatever the layouts.
bool same_contents(const Tensor& a, const Tensor& b);
bool same_tensors(const std::vector<Tensor>& a, const std::vector<Tensor>& b);

// "float32[2, 3]"
std::string type_text(const Tensor& tensor);

// "float32[2] = 1, 2", with the first few elements.
std::string tensor_text(const Tensor& tensor);

// One that has a type and no values yet, and so no room for them.
Tensor blank_tensor(DType dtype, const Dims& dims);

// A view of the positions from `begin` to `end` on one axis.
Tensor stretch_of(const Tensor& tensor, int64_t axis, int64_t begin, int64_t end);

}  // namespace tensorvet
