#pragma once

#include <any>
#include <functional>

#include "ops/core/term.hpp"
#include "tensor/sparse.hpp"

namespace tensorvet {

// Work that no operator can state. The tensors are the host's, and the outputs start as zeros.
struct HostCall {
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
  uint64_t seed;  // Of this node in this pass.
};

using HostWork = std::function<void(const HostCall&)>;

// An input or an output of a node that is being lowered.
struct Port {
  Term value;  // `forward` sets an output's, and may replace an auxiliary state's.
  Dims dims;
  DType dtype;
  StorageType storage;
  bool is_read = true;          // Of an output: by another node, or by the caller.
  bool wants_gradient = false;  // An argument that has a gradient array lies behind it.

  // The rest is only for `backward`, which is given the gradients of the outputs, where any reaches
  // them, and sets those of the inputs.
  StorageType gradient_storage = StorageType::dense;
  bool includes_running_sum = false;  // The layer has added `running_sum` to `gradient`.
  Term gradient;
  Term running_sum;  // The caller's gradient array, if it adds and no other node adds to it.
};

// What a layer's `forward` and `backward` work with. All shapes and dtypes are known.
class Lowering {
 public:
  using RunOnHost = std::function<std::vector<Term>(
      const std::vector<Term>& inputs, const std::vector<TensorType>& outputs, HostWork work)>;

  Term operator[](size_t input) const { return inputs[input].value; }
  std::vector<Term> inputs_from(size_t first) const {
    std::vector<Term> values(inputs.size() - first);
    for (size_t i = 0; i < values.size(); ++i) values[i] = inputs[first + i].value;
    return values;
  }
  Term output() const { return outputs[0].value; }
  const Dims& output_dims() const { return outputs[0].dims; }

  // It must have the output's dtype and count of elements.
  void set_output(Term value, size_t position = 0) {
    outputs[position].value = value.reshaped(outputs[position].dims);
  }

  // Zeros, if none reaches the output.
  Term head(size_t position = 0) const {
    const Port& port = outputs[position];
    return port.gradient ? port.gradient : terms.filled(port.dims, 0, port.dtype);
  }

  Composer& terms;
  const RunOnHost& on_host;
  bool is_training;
  std::any& state;  // It lasts as long as the executor.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Term> saved;  // From `forward`, for `backward`.
};

}  // namespace tensorvet
