#include "backends/plugin/arguments.hpp"

#include <algorithm>
#include <cstring>

#include "case/case.hpp"
#include "runner/capabilities.hpp"
#include "runner/device.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {

DLDataType dl_type_of(DType dtype) {
  return {row_of(dtype).dlpack_code, static_cast<uint8_t>(row_of(dtype).bits), 1};
}

Tensor from_dl_tensor(const DLTensor* tensor) {
  const std::vector<DType> dtypes = kAllDTypes.members();
  const auto dtype = std::ranges::find_if(dtypes, [&](DType each) {
    const DLDataType type = dl_type_of(each);
    return type.code == tensor->dtype.code && type.bits == tensor->dtype.bits;
  });
  if (dtype == dtypes.end() || tensor->dtype.lanes != 1)
    fail("it gave a tensor of an unknown dtype");
  if (tensor->device.device_type != kDLCPU) fail("it gave a tensor that is not on the host");
  if (tensor->ndim < 0 || tensor->ndim > kMaxRank)
    fail("it gave a tensor of rank {}", tensor->ndim);
  const Dims dims(tensor->shape, tensor->shape + tensor->ndim);
  if (std::ranges::any_of(dims, [](int64_t extent) { return extent < 0; }))
    fail("it gave a tensor of shape {}", bracketed(dims));
  ElementBudget().spend("its tensor", dims);
  const Dims strides = tensor->strides == nullptr
                           ? row_major_strides(dims)
                           : Dims(tensor->strides, tensor->strides + tensor->ndim);
  const Tensor copy(*dtype, dims);
  const int64_t width = size_of(*dtype);
  for (int64_t i = 0; i < copy.size(); ++i) {
    const Dims index = unravel(i, dims);
    const auto* element = static_cast<const uint8_t*>(tensor->data) + tensor->byte_offset;
    for (size_t axis = 0; axis < dims.size(); ++axis)
      element += index[axis] * strides[axis] * width;
    std::memcpy(copy.data() + i * width, element, width);
  }
  return copy;
}

DLTensor* PluginArguments::hold(DType dtype, Dims shape, Dims strides, DLDeviceType device) {
  Held& held = tensors_.emplace_back(Held{{}, std::move(shape), std::move(strides)});
  const auto rank = static_cast<int>(held.shape.size());
  // So that even a scalar's are not null.
  held.shape.push_back(0);
  held.strides.push_back(0);
  require_whole_bytes(dtype);
  held.dl = {nullptr,           {device, 0},         rank, dl_type_of(dtype),
             held.shape.data(), held.strides.data(), 0};
  return &held.dl;
}

const DLTensor* PluginArguments::tensor(const Tensor& tensor, DLDeviceType device) {
  DLTensor* dl = hold(tensor.dtype(), tensor.dims(), tensor.strides(), device);
  dl->data = tensor.data();
  tensors_.back().owner = tensor;
  return dl;
}

const DLTensor* PluginArguments::described(DType dtype, const Shape& shape, DLDeviceType device) {
  const Dims extents = shape.has_rank() ? shape.extents() : Dims();
  DLTensor* dl = hold(dtype, extents,
                      shape.is_known() ? row_major_strides(extents) : Dims(extents.size()), device);
  if (!shape.has_rank()) dl->ndim = -1;
  return dl;
}

tensorvet_attributes PluginArguments::attributes(const Attributes& given) {
  std::vector<tensorvet_attribute>& list = attribute_lists_.emplace_back();
  for (const auto& [name, value] : attributes_.emplace_back(given)) {
    tensorvet_attribute& it = list.emplace_back();
    it.name = name.c_str();
    it.type = static_cast<tensorvet_attribute_type>(type_of(value));
    switch (type_of(value)) {
      case AttributeType::integer:
        it.integer = std::get<int64_t>(value);
        it.real = static_cast<double>(it.integer);
        break;
      case AttributeType::real: it.real = std::get<double>(value); break;
      case AttributeType::string: it.string = std::get<std::string>(value).c_str(); break;
      case AttributeType::integers:
        it.count = std::get<Dims>(value).size();
        it.integers = std::get<Dims>(value).data();
        break;
      case AttributeType::reals:
        it.count = std::get<Reals>(value).size();
        it.reals = std::get<Reals>(value).data();
        break;
      case AttributeType::tensor: it.tensor = tensor(std::get<Literal>(value).tensor); break;
      case AttributeType::graph:
      case AttributeType::symbolic: throw Unsupported("a plugin takes no graph as an attribute");
      case AttributeType::strings:
        std::vector<const char*>& strings = string_lists_.emplace_back();
        for (const std::string& each : std::get<Strings>(value)) strings.push_back(each.c_str());
        it.count = strings.size();
        it.strings = strings.data();
    }
  }
  return {list.size(), list.data()};
}

tensorvet_call PluginArguments::call(const std::string& op, const Attributes& given,
                                     std::vector<const DLTensor*> inputs,
                                     std::vector<const DLTensor*> outputs) {
  const auto& held_inputs = tensor_lists_.emplace_back(std::move(inputs));
  const auto& held_outputs = tensor_lists_.emplace_back(std::move(outputs));
  return {op.c_str(),          held_inputs.size(),  held_inputs.data(),
          held_outputs.size(), held_outputs.data(), attributes(given)};
}

void require_ok(tensorvet_status status, const char* message) {
  if (status == TENSORVET_UNSUPPORTED)
    throw Unsupported(message != nullptr ? message : "it returned TENSORVET_UNSUPPORTED");
  if (status != TENSORVET_OK)
    throw Error(message != nullptr ? message : "it returned TENSORVET_ERROR");
}

}  // namespace tensorvet
