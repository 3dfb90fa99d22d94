#pragma once

#include "runner/cpu_device.hpp"
#include "tensor/sparse.hpp"

namespace tensorvet {

// Where arrays lie and nodes run. Like MXNet's cpu(0) and cpu(1), two on one device share no
// memory. The device must outlive all use of it.
struct Context {
  Device* device = &host_device();
  int ordinal = 0;

  std::string name() const;

  auto operator<=>(const Context&) const = default;
};

// The elements of a row-major tensor on a device, without the rest of its storage.
Tensor download_elements(Device& device, const Tensor& from);
void upload_elements(Device& device, const Tensor& from, const Tensor& to);

// An array that an executor shares with its caller. Copies of it share its memory. It is held
// dense, and its storage type says in which form it is read.
class DeviceArray {
 public:
  // Zeros.
  DeviceArray(Context context, DType dtype, const Dims& dims,
              StorageType storage = StorageType::dense);

  // A copy of the host's array.
  DeviceArray(Context context, const Array& array);

  Context context() const { return context_; }
  StorageType storage_type() const { return storage_type_; }
  DType dtype() const { return tensor_.dtype(); }
  const Dims& dims() const { return tensor_.dims(); }
  const Tensor& on_device() const { return tensor_; }

  Array read() const { return stored_as(storage_type_, read_dense()); }
  Tensor read_dense() const { return download_elements(*context_.device, tensor_); }

  // Dense and of this dtype, so that writing it cannot fail. Throws if the shape is another.
  Tensor converted(const Array& array) const;
  void write(const Array& array) const;

  // The elements that its memory holds, which may be more than it shows.
  int64_t capacity() const { return tensor_.whole_storage().size(); }

  // The leading elements of that memory.
  DeviceArray view(const Dims& dims) const;

  bool shares_memory_with(const DeviceArray& other) const { return writes_ == other.writes_; }

  // Rises with each write to its memory.
  uint64_t version() const { return *writes_; }
  void count_write() const { ++*writes_; }

 private:
  DeviceArray(Context context, const Tensor& dense, StorageType storage);

  Context context_;
  StorageType storage_type_;
  Tensor tensor_;
  std::shared_ptr<uint64_t> writes_ = std::make_shared<uint64_t>();
};

}  // namespace tensorvet
