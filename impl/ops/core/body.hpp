#pragma once

#include "ops/core/backward.hpp"

// An operator may be defined by a formula in other operators, as ONNX does with a function. Its
// bound then admits a runtime that rounds each step and one that fuses them, and its gradient comes
// from the chain rule.

namespace tensorvet {

// The arguments of a formula. Every shape is known, and so are the elements that decide one.
class Call {
 public:
  Call(Composer& composer, const Operator& its_op, std::vector<Term> its_inputs,
       const Attributes& its_attributes, Reading its_reading = {})
      : g(composer),
        op(its_op),
        inputs(std::move(its_inputs)),
        attributes(its_attributes),
        reading(its_reading) {}

  bool has(size_t input) const { return static_cast<bool>((*this)[input]); }
  Term operator[](size_t input) const { return input < inputs.size() ? inputs[input] : Term(); }

  // These two throw an Error that names the operand.
  Dims extents(size_t input, int64_t rank) const;
  Term shaped(size_t input, const Dims& dims) const;  // It may be omitted.

  // The elements of an operand that steers or is measured.
  Dims integers(size_t input) const;
  Reals reals(size_t input) const;

  // An attribute as a term, by default in the first input's dtype.
  Term real(std::string_view name, std::optional<DType> dtype = {}) const;
  const std::string& word(std::string_view name) const { return attributes.get<std::string>(name); }

  Composer& g;
  const Operator& op;
  std::vector<Term> inputs;
  const Attributes& attributes;

  // A formula that asks the reading says here what depends on it.
  Reading reading;
  Certainty certainty = Certainty::specified;
  Certainty shape_certainty = Certainty::specified;
};

// With `evaluate`, and unless it has one, an `infer` for one output in the first input's dtype.
Operator composed(Operator op, Formula body);

// The same, with a gradient.
Operator differentiable(Operator op, Formula body);

// The types of the body's outputs. If an input is only partly known, they have just these dtypes.
std::vector<TensorType> types_of_body(const Inference& in, const std::vector<DType>& dtypes);

template <size_t kOutputs>
std::vector<TensorType> infer_like_first(const Inference& in) {
  return types_of_body(in, std::vector(kOutputs, in[0].dtype));
}

void evaluate_formula(const Evaluation& in, Formula formula);

// Of all its steps. What is unknown counts as none.
struct BodyCost {
  double elements = 0;
  double products = 0;
};
BodyCost cost_of_body(const Operator& op, const InputTypes& inputs, const Attributes& given);

// Zeros, but undetermined where `factor` times the term would overflow. Added to a formula, it
// allows for a runtime whose steps are that much larger.
Term doubt_of_overflow(Term term, double factor);

// The same, for each line along the axis that has a NaN or an infinity.
inline Term doubt_along(Term term, int64_t axis) { return (term * 0).sum({axis}); }

// A formula makes its tables as it is stated, before any limit on its steps applies.
void require_a_modest_table(int64_t rows, int64_t columns);

}  // namespace tensorvet
