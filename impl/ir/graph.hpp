#pragma once

#include "ir/step.hpp"

namespace tensorvet {

// From the widest range to the narrowest.
TV_ENUM(inline, Values, any,
        moderate,  // Finite, and zero or between 1/8 and about 100.
        small)     // Floats of at most 4, so that products of them can be exponentiated.

// An extent, as a sum of products of symbols and whole numbers: 2*n + 1.
using Size = std::vector<std::vector<Quantity>>;

// A computation whose inputs have types, and no values yet. A spec, a Python lambda and an ONNX
// model each become one. It is also a fused call's body, or a branch or a loop's.
struct Graph {
  // Stands for any leading axes, which all the inputs that have them share.
  static constexpr std::string_view kLeadingAxes = "...";

  // An extent, or else a scalar parameter. Its values are listed, or are those of a range.
  struct Symbol {
    static constexpr int64_t kUnbounded = INT32_MAX;

    std::string name;
    std::vector<Attribute> listed;
    int64_t low = 0;
    int64_t high = kUnbounded;
    int64_t step = 1;
    bool is_extent = true;

    // Its values from the first. Those of an extent leave out 0, unless there is no other.
    int64_t options() const;
    Attribute option(int64_t position) const;
    bool allows(int64_t value) const;

    TV_FIELDS(name, listed, low, high, step, is_extent)
  };

  // With only a name, it takes any tensor in the dtype of the call.
  struct Parameter {
    TV_ENUM(friend, Distinct, no, in_rows, everywhere)

    std::string name;
    std::optional<DType> dtype;
    bool has_leading_axes = true;
    std::vector<Size> shape;  // After those.

    // The values that it takes.
    Values values = Values::any;
    bool is_positive = false;
    std::optional<Size> below;       // Of indices.
    std::optional<int64_t> ignored;  // One more value that indices may have, such as -100.
    Distinct distinct = Distinct::no;
    std::optional<Tensor> example;

    TV_FIELDS(name, dtype, has_leading_axes, shape, values, is_positive, below, ignored, distinct,
              example)
  };

  std::vector<Parameter> inputs;
  std::vector<Step> steps;  // In an order in which they can run.
  Strings outputs;
  std::vector<Input> constants;
  std::vector<Symbol> symbols;
  // Constants with no dtype yet. Like a symbol, each takes that of the operands beside it.
  Attributes numbers;
  std::map<std::string, std::string> in_place;  // An output, and the input that it is written over.
  bool has_free_ties = false;  // Any of equal elements may be chosen, in any order.
  int64_t opset = 0;           // Of a model.
  // Of a kernel that has no reference, the types of the outputs. Any values will do for them.
  std::vector<Parameter> open_results;

  // The symbols that have only one value, with that value.
  Attributes fixed_symbols() const;

  static constexpr size_t kRequiredFields = 3;
  TV_FIELDS(inputs, steps, outputs, constants, symbols, numbers, in_place, has_free_ties, opset,
            open_results)
};

// `values` has one for each symbol that the size names.
int64_t size_of(const Size& size, const Attributes& values);
bool mentions(const Size& size, const std::string& symbol);

// The leading axes are under Graph::kLeadingAxes.
Dims shape_of(const Graph::Parameter& input, const Attributes& values);

}  // namespace tensorvet
