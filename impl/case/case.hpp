#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/core/operator.hpp"

namespace tensorvet {

inline constexpr size_t kMaxInputsOrSteps = 10'000;

// Of a case of operators: twice the embeddings of a model of 8 billion weights.
inline constexpr int64_t kMaxElementsInACase = int64_t{1} << 30;

// A call with a larger input or result is a giant, on a backend that takes those.
inline constexpr int64_t kMostElementsOfAHeldTensor = int64_t{1} << 26;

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

  // Of the model that it was cut from, or 0. An ONNX adapter exports at it, whatever the variant.
  int64_t opset = 0;

  // It is too large to hold. Its large inputs are patterns, and only a sample of it is run.
  bool is_giant = false;

  // Its steps are calls in a row, and no graph. See case/sequence.hpp.
  bool is_a_sequence = false;

  // Null if no input has that name.
  const Input* find_input(std::string_view name) const;

  bool has_a_body() const {
    return std::ranges::any_of(steps, [](const Step& step) { return step.body != nullptr; });
  }

  // It calls a kernel whose spec gives only the shapes of its results.
  bool lacks_a_reference() const {
    return std::ranges::any_of(
        steps, [](const Step& step) { return step.body && !step.body->open_results.empty(); });
  }

  static constexpr bool kIsSpliced = true;
  static constexpr size_t kRequiredFields = 4;
  TV_FIELDS(property, inputs, steps, observe, variant, opset, refusal, is_giant, is_a_sequence)
};

// Limits the elements of several tensors together. Strides of zero let a short file claim many.
class ElementBudget {
 public:
  explicit ElementBudget(int64_t limit = kMaxEvaluatedElements) : limit_(limit) {}

  void spend(const std::string& name, const Dims& dims);
  void refund(const Dims& dims) { spent_ -= element_count(dims); }

 private:
  int64_t limit_;
  int64_t spent_ = 0;
};

// Of its inputs together, and of all that its steps make.
int64_t most_elements_in(const Case& the_case);

// Throws unless every step is known, every name is defined once and before its use, and the inputs
// are within the size limit. Whether the steps suit their inputs is for a property to say.
void validate_structure(const Case& the_case);

// Throws unless it is an identifier that no other kind of step has. It becomes part of a path.
void require_kernel_name(const std::string& name);

// The first input that shares this one's storage; itself, if no earlier one does.
size_t storage_owner(const Case& the_case, size_t input);

// Equal in every bit, the layouts, the aliasing and the gaps between elements included.
bool identical(const Case& a, const Case& b);

// The same for a case in every run and on every machine.
uint64_t fingerprint_of(const Case& the_case);

// A first step with this attribute makes one of a backend's named objects, such as an optimizer.
inline constexpr std::string_view kBindingAttribute = "binding";

// Null unless the case is of such an object.
const std::string* binding_of(const Case& the_case);

// The operator, kernel or named object of a case that has one, and otherwise its property.
std::string subject_of(const Case& the_case);

// The names of the steps, each once, sorted.
Strings ops_of(const Case& the_case);

// The dtypes of the inputs that are data, as opposed to conditions, axes and indices.
DTypeSet dtypes_of(const Case& the_case);

// Every input of a state step is data, as are those of a kernel that have the dtype of its call.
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
