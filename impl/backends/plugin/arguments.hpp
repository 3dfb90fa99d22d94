#pragma once

#include <tensorvet_plugin.h>

#include <deque>
#include <list>

#include "ir/attributes.hpp"

namespace tensorvet {

DLDataType dl_type_of(DType dtype);

// A copy. Throws if it is not a tensor on the host of a known dtype.
Tensor from_dl_tensor(const DLTensor* tensor);

// Turns the harness's values into the C interface's, which last as long as this does.
class PluginArguments {
 public:
  const DLTensor* tensor(const Tensor& tensor, DLDeviceType device = kDLCPU);

  // With no data.
  const DLTensor* described(DType dtype, const Shape& shape, DLDeviceType device = kDLCPU);

  tensorvet_attributes attributes(const Attributes& given);

  tensorvet_call call(const std::string& op, const Attributes& given,
                      std::vector<const DLTensor*> inputs, std::vector<const DLTensor*> outputs);

 private:
  struct Held {
    std::optional<Tensor> owner;
    Dims shape;
    Dims strides;
    DLTensor dl;
  };

  DLTensor* hold(DType dtype, Dims shape, Dims strides, DLDeviceType device);

  std::deque<Held> tensors_;
  std::list<Attributes> attributes_;
  std::list<std::vector<tensorvet_attribute>> attribute_lists_;
  std::list<std::vector<const char*>> string_lists_;
  std::list<std::vector<const DLTensor*>> tensor_lists_;
};

// Throws Unsupported or Error unless it is OK.
void require_ok(tensorvet_status status, const char* message);

}  // namespace tensorvet
