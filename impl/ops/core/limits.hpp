#pragma once

#include <map>
#include <optional>
#include <string>

#include "bounds/real_math.hpp"
#include "ir/attributes.hpp"

namespace tensorvet {

// For each attribute, the values that it may have, as in "-1", "0.5", "reflect" or "[1,1]". An
// empty list allows any.
using AttributeLimits = std::map<std::string, Strings, std::less<>>;

// From "axis=-1|1 keepdims=1 epsilon".
AttributeLimits parse_attribute_limits(std::string_view text);

// The value that a limit spells, if it is a real number or a list of integers.
std::optional<Attribute> listed_value(const std::string& text, AttributeType type);

bool is_among(const Attribute& value, const Strings& allowed);

inline constexpr int64_t kNewestOpset = 29;

// A binding gets what later opsets added to an operator only if it asks for that.
inline constexpr int64_t kDefaultOpset = 24;

// The part of an operator's domain that a binding takes. Shapes are those of its first input.
struct Limits {
  // Each is a part of the one before.
  TV_ENUM(friend, Layouts, any, no_negative_strides, contiguous)

  // The inputs that an output may be written over. A plain one is contiguous and at no offset.
  TV_ENUM(friend, Writable, any, contiguous, plain, none)

  int64_t min_rank = 0;
  int64_t max_rank = INT64_MAX;
  int64_t multiple = 1;                  // Of every extent.
  std::map<int64_t, int64_t> multiples;  // By axis, which may count from the end.
  bool empty = true;
  bool broadcast = true;
  Layouts layouts = Layouts::any;
  AttributeLimits attributes;
  Writable writable = Writable::any;

  // A result, and the argument that it is always written over. In a backward pass the results are
  // the inputs' gradients, and the arguments begin with the head gradients.
  std::map<int64_t, int64_t> overwrites;
  Dims no_gradient;  // The inputs whose gradient it does not give.
  int64_t opset = kDefaultOpset;

  // Whether it limits anything but the opset.
  bool narrows() const { return *this != Limits{.opset = opset}; }

  bool can_write(const Tensor& input) const;
  bool gives_gradient(size_t input) const;
  int64_t multiple_at(int64_t axis, int64_t rank) const;

  // Each is empty if that is within the limits.
  std::optional<std::string> why_not_shape(const Dims& dims) const;
  std::optional<std::string> why_not_layout(const Tensor& tensor) const;

  bool operator==(const Limits&) const = default;
  TV_FIELDS(min_rank, max_rank, multiple, multiples, empty, broadcast, layouts, attributes,
            writable, overwrites, no_gradient, opset)
};

// A binding may promise the same bits on every run, for a row in any batch, or for any layout.
TV_ENUM(inline, Invariance, runs, rows, layouts)

// From "runs rows". A null one has none.
std::vector<Invariance> parse_invariances(const char* text);

// The dtypes in which something runs an operator, and the arithmetic that it claims for them.
struct OperatorSupport {
  // Alone, it runs every operator and is drawn those of ONNX. After a domain's name and a dot, it
  // stands for those of that domain.
  static constexpr std::string_view kEveryOperator = "*";

  // What says what a fused kernel computes. Of any but the first, `spec` has only declarations.
  TV_ENUM(friend, Source, spec,
          trace,         // Of PyTorch code.
          task_shape,    // Likewise, of a task, which gives the shapes of the inputs too.
          other_shapes)  // The same task, at smaller extents.

  std::string op;
  DTypeSet dtypes;
  Arithmetic arithmetic;
  Limits limits;
  std::string spec;  // Of a fused kernel, whose name is `op`: what it computes. See docs/fused.md.
  bool takes_giants = false;  // It runs a sample of a call that is too large to hold.
  Source source = Source::spec;
  std::vector<Invariance> same_bits;

  bool is_a_pattern() const { return op.ends_with(kEveryOperator); }
  bool covers(std::string_view name) const {
    return op == name ||
           (is_a_pattern() && name.starts_with(std::string_view(op).substr(0, op.size() - 1)));
  }
  bool is_of_a_task() const { return source >= Source::task_shape; }
  bool operator==(const OperatorSupport&) const = default;
  TV_FIELDS(op, dtypes, arithmetic, limits, spec, takes_giants, source, same_bits)
};

}  // namespace tensorvet
