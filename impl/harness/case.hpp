#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/attributes.hpp"
#include "ops/operator.hpp"
#include "tensor/tensor.hpp"

namespace tensorvet {

// Inputs that share a Storage are aliases.
struct Input {
  std::string name;
  Tensor tensor;

  // If set, all that inference is told of this input: it learns no other extent, and no value.
  std::optional<Shape> declared;

  bool constant = false;  // A backend that builds a graph may fold it in.
};

// An operator, or one of the state steps, such as a save or a load.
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

  bool runs_backward() const { return !heads.empty() || !gradients.empty(); }
  bool operator==(const Step&) const = default;
};

// One call of a fused kernel, which stands for all of a case's steps.
struct Fusion {
  Step call;  // Its attributes are the scalar parameters.
  DType dtype;
  Attributes extents;          // By the names that the spec gives them.
  bool has_free_ties = false;  // It may choose any of equal elements, in any order.

  bool operator==(const Fusion&) const = default;
};

// A node of a user's model that the reference lacks. Only a backend that takes ONNX can run it, and
// no stored case has one.
inline constexpr std::string_view kForeignStep = "OnnxNode";

// Plain data, and all that a replay needs.
struct Case {
  std::string property;
  std::vector<Input> inputs;
  std::vector<Step> steps;
  Strings observe;

  // Steers how a backend runs the case, and never the right answer: a thread order, an opset.
  uint64_t variant = 0;

  // Of a case that breaks a rule: words that its refusal must have.
  Strings refusal;

  std::optional<Fusion> fused;

  // Of the model that it was cut from, or 0. An ONNX adapter exports at it, whatever the variant.
  int64_t opset = 0;

  // Of a part of a model, the types that its steps' outputs were seen to have. They stand in for
  // inference, which cannot follow a computed shape. They are never stored.
  std::map<std::string, TensorType> seen;

  // Null if no input has that name.
  const Input* find_input(std::string_view name) const;

  // What a backend is asked to run: the fused call, or else the steps.
  std::span<const Step> calls() const { return fused ? std::span(&fused->call, 1) : steps; }
};

// Limits the elements of several tensors together. Strides of zero let a short file claim many.
class ElementBudget {
 public:
  void spend(const std::string& name, const Dims& dims);

 private:
  int64_t spent_ = 0;
};

// Throws unless every step is known, every name is defined once and before its use, and the inputs
// are within the size limit. Whether the steps suit their inputs is for a property to say.
void validate_structure(const Case& the_case);

// Throws unless it is an identifier that no operator or step has. It becomes part of a path.
void require_kernel_name(const std::string& name);

// The first input that shares this one's storage; itself, if no earlier one does.
size_t storage_owner(const Case& the_case, size_t input);

// Equal in every bit, the layouts, the aliasing and the gaps between elements included.
bool identical(const Case& a, const Case& b);

// The names of the steps, each once, sorted.
Strings ops_of(const Case& the_case);

// The dtypes of the inputs that are data, as opposed to conditions, axes and indices.
DTypeSet dtypes_of(const Case& the_case);

// Every input of a state step is data.
const Operand& operand_in(const Step& step, size_t input);

// Calls `visit(input, operand)` for each use of an input by a step.
template <class Visit>
void for_each_use(const Case& the_case, Visit visit) {
  for (const Step& step : the_case.steps) {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (const Input* input = the_case.find_input(step.inputs[i]))
        visit(*input, operand_in(step, i));
    }
  }
}

}  // namespace tensorvet
