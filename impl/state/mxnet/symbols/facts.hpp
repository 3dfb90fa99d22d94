#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "tensor/sparse.hpp"

namespace tensorvet {

using MaybeDType = std::optional<DType>;
using MaybeStorage = std::optional<StorageType>;

// All that two accounts of the thing called `name` say together. Throws if they conflict.
Shape learnt(std::string_view name, const Shape& known, const Shape& wanted);
MaybeDType learnt(std::string_view name, MaybeDType known, MaybeDType wanted);
MaybeStorage learnt(std::string_view name, MaybeStorage known, MaybeStorage wanted);

// What is known of one node's inputs and outputs. A layer's rule adds to it, in any direction.
template <class Fact>
struct Facts {
  const Strings& input_names;
  const Strings& output_names;
  std::vector<Fact> inputs;
  std::vector<Fact> outputs;

  void learn_input(size_t position, const Fact& fact) {
    inputs[position] = learnt(input_names[position], inputs[position], fact);
  }

  void learn_output(const Fact& fact, size_t position = 0) {
    outputs[position] = learnt(output_names[position], outputs[position], fact);
  }

  // Input 0 and output 0.
  void keep() {
    learn_output(inputs[0]);
    learn_input(0, outputs[0]);
  }

  void all_alike() {
    for (const Fact& fact : outputs) learn_output(fact);
    for (size_t i = 0; i < inputs.size(); ++i) {
      learn_input(i, outputs[0]);
      learn_output(inputs[i]);
    }
    for (size_t i = 0; i < inputs.size(); ++i) learn_input(i, outputs[0]);
    for (size_t i = 1; i < outputs.size(); ++i) learn_output(outputs[0], i);
  }
};

using ShapeFacts = Facts<Shape>;
using DTypeFacts = Facts<MaybeDType>;
using StorageFacts = Facts<MaybeStorage>;

// Arithmetic on shapes of which any part may be unknown.

// Unknown if any factor is, unless another is zero. Throws on overflow.
int64_t product_of(std::span<const int64_t> extents);

// Unknown if the rank is.
int64_t extent_of(const Shape& shape, int64_t axis);
Shape with_extent(const Shape& shape, int64_t axis, int64_t extent);

// Input 0 and output 0 have one extent on this axis, which both must have.
void share_extent(ShapeFacts& facts, int64_t axis);

// All inputs and outputs have one shape but for this axis. Returns whether a rank is known.
bool alike_except(ShapeFacts& facts, int64_t axis);

}  // namespace tensorvet
