#pragma once

#include <map>
#include <optional>

#include "ir/attributes.hpp"

namespace tensorvet {

// A value that is given. Inputs that share a Storage are aliases.
struct Input {
  std::string name;
  Tensor tensor;
  // If set, all that inference is told of this input: it learns no other extent, and no value.
  std::optional<Shape> declared;
  bool constant = false;  // A backend that builds a graph may fold it in.

  // If set, the input is contiguous and has this shape. `tensor` is then a pattern that it repeats.
  std::optional<Dims> repeated_to;

  // In a sequence: an earlier call's input, in whose very tensor this one's values are passed.
  std::string reuses;

  bool is_a_pattern() const { return repeated_to.has_value(); }
  const Dims& dims() const { return repeated_to ? *repeated_to : tensor.dims(); }
  int64_t size() const { return element_count(dims()); }

  static constexpr size_t kRequiredFields = 2;
  TV_FIELDS(name, tensor, declared, constant, repeated_to, reuses)
};

struct ValueType {
  DType dtype = DType::float32;
  Dims shape;

  bool operator==(const ValueType&) const = default;
  static constexpr size_t kRequiredFields = 2;
  TV_FIELDS(dtype, shape)
};

// A node of a user's model that the reference lacks, named by its attribute `op`. Only a backend
// that takes ONNX can run it, and no stored case has one.
inline constexpr std::string_view kForeignStep = "OnnxNode";

// A call of an operator, of a fused kernel, or of a state step such as a save or a load.
struct Step {
  std::string op;
  Attributes attributes;
  Strings inputs;   // An empty name is an omitted optional input.
  Strings outputs;  // And here, an optional output that is not asked for.
  std::map<std::string, std::string> in_place;  // An output, and the input that it is written over.

  // A backward pass, unless both are empty. For each output, the value that holds its head
  // gradient; for each input, the name that its gradient gets. Any of these names may be empty.
  Strings heads;
  Strings gradients;

  // Of a fused kernel: what this call computes. The attributes are then its scalar parameters.
  Subgraph body;

  // Of a model's node: its name there, and the types that its outputs were seen to have. Those
  // stand in for inference, which cannot follow a computed shape or a foreign node.
  std::string name;
  std::vector<ValueType> types;

  bool runs_backward() const { return !heads.empty() || !gradients.empty(); }

  // Less those that are not asked for.
  Strings named_outputs() const {
    Strings names = outputs;
    std::erase(names, "");
    return names;
  }

  bool operator==(const Step&) const = default;
  static constexpr size_t kRequiredFields = 3;
  TV_FIELDS(op, inputs, outputs, attributes, in_place, heads, gradients, body, name, types)
};

}  // namespace tensorvet
