#pragma once

#include <functional>

#include "state/mxnet/symbols/facts.hpp"
#include "state/mxnet/symbols/parameters.hpp"

namespace tensorvet {

class Lowering;

inline constexpr std::string_view kVariable = "null";

// Of one node's inputs, and of its outputs.
inline constexpr int64_t kMaxLayerPorts = 4096;

// One of MXNet's operators, with its attributes read. A variable is one too.
struct Layer {
  Strings inputs{"data"};
  Strings outputs{"output"};
  size_t auxiliary = 0;  // So many inputs, at the end, are states that it writes.
  size_t hidden = 0;     // So many outputs, at the end, are seen only by a monitor.

  std::function<void(ShapeFacts&)> shapes = &ShapeFacts::all_alike;
  std::function<void(DTypeFacts&)> dtypes = &DTypeFacts::all_alike;

  // Outputs that it leaves unknown are dense.
  std::function<void(StorageFacts&)> storage;

  // Of the gradients of the inputs and outputs, given the storage types of the forward pass.
  std::function<void(const StorageFacts& forward, StorageFacts& gradients)> gradient_storage;

  // States the outputs in reference operators. Without it the layer loads, but does not bind.
  std::function<void(Lowering&)> forward;

  // Without it, the gradients are those of the operators that `forward` stated.
  std::function<void(Lowering&)> backward;

  // False for a loss, whose gradient starts with itself.
  bool takes_head = true;

  std::string op;                                 // Its canonical name.
  std::map<std::string, Shape> shape_attributes;  // Their text depends on the shape mode.

  size_t arguments() const { return inputs.size() - auxiliary; }
  size_t visible() const { return outputs.size() - hidden; }
};

// Throws if the operator or an attribute is unknown, or a value malformed.
Layer make_layer(std::string_view op, const TextAttributes& attributes, ShapeMode mode);

// "arg0", "arg1", ...
Strings numbered_names(std::string_view stem, int64_t count);

}  // namespace tensorvet
