#include "state/mxnet/executor/device_array.hpp"

#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

// Above the largest weight of any model that the reference could run.
constexpr int64_t kMaxArrayElements = int64_t{1} << 28;

// It owns nothing.
Storage window_on(const Tensor& tensor) {
  return {tensor.data(), static_cast<size_t>(size_in_bytes(tensor.dtype(), tensor.dims())),
          [](void* /*data*/) {}};
}

Dims checked_array_dims(const Dims& dims, StorageType storage) {
  if (!has_modest_extents(dims) || element_count(dims) > kMaxArrayElements) {
    fail("an array of shape {} is above the limit of {} elements", bracketed(dims),
         with_commas(kMaxArrayElements));
  }
  if (storage != StorageType::dense) require_sparse_shape(storage, dims);
  return dims;
}

}  // namespace

std::string Context::name() const {
  return formatted("context {} of {}", ordinal, device->description());
}

Tensor download_elements(Device& device, const Tensor& from) {
  Tensor host(from.dtype(), from.dims());
  if (from.size() > 0) device.download(window_on(from), host.storage()->bytes());
  return host;
}

void upload_elements(Device& device, const Tensor& from, const Tensor& to) {
  Storage window = window_on(to);
  if (to.size() > 0) device.upload(from.plain().storage()->bytes(), window);
}

DeviceArray::DeviceArray(Context context, DType dtype, const Dims& dims, StorageType storage)
    : DeviceArray(context, Tensor(dtype, checked_array_dims(dims, storage)), storage) {}

DeviceArray::DeviceArray(Context context, const Array& array)
    : DeviceArray(context, dense_form(array).plain(), storage_type_of(array)) {}

DeviceArray::DeviceArray(Context context, const Tensor& dense, StorageType storage)
    : context_(context),
      storage_type_(storage),
      tensor_(dense.over(context.device->to_device(*dense.storage()))) {}

Tensor DeviceArray::converted(const Array& array) const {
  const Tensor dense = dense_form(array);
  if (dense.dims() != dims())
    fail("it has shape {}, not {}", bracketed(dims()), bracketed(dense.dims()));
  return dense.dtype() == dtype() ? dense
                                  : compute_on_host("Cast", {dense}, {{"to", onnx_code(dtype())}});
}

void DeviceArray::write(const Array& array) const {
  upload_elements(*context_.device, converted(array), tensor_);
  count_write();
}

DeviceArray DeviceArray::view(const Dims& dims) const {
  DeviceArray other = *this;
  other.tensor_ = Tensor(dtype(), checked_array_dims(dims, storage_type_), row_major_strides(dims),
                         0, tensor_.storage());
  return other;
}

}  // namespace tensorvet
