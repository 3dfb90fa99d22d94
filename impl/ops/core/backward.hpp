#pragma once

#include <algorithm>

#include "ops/core/term.hpp"

namespace tensorvet {

// The call's inputs are the values from 1 on, and then comes one head gradient for each output. It
// has a result for each input, which is 0 unless that gradient is wanted.
struct GradientProgram : TermProgram {
  // The gradients of these inputs add up to the head gradients, however ties are shared out.
  std::vector<size_t> conserving;
};

// What an operator's `gradient` works with.
class Backward final : public Composer {
 public:
  // A head has its output's type, or is empty. The types are fully known.
  static GradientProgram program(const Operator& op, const InputTypes& inputs,
                                 const Attributes& given, const InputTypes& heads,
                                 const std::vector<bool>& wanted, Subgradient subgradient);

  const Operator& op() const { return op_; }
  const Attributes& attributes() const { return attributes_; }  // With the defaults filled in.
  size_t inputs() const { return inputs_; }
  size_t outputs() const { return outputs_.size(); }
  bool has(size_t input) const { return input < inputs_ && types()[1 + input].has_value(); }

  Term operator[](size_t input) { return has(input) ? Term(*this, 1 + input) : Term(); }
  std::vector<Term> arguments();  // All the inputs, for calling the operator again.
  Term output(size_t position = 0) const { return outputs_[position]; }
  bool has_head(size_t output) const;
  Term head(size_t output = 0);  // Zeros, if there is none.

  // Adds to an input's gradient, summed over the axes along which the input was broadcast.
  void give(size_t input, Term gradient);

  // Says that adding one number to all of these inputs adds it to the output.
  void conserve(std::vector<size_t> inputs) { program_.conserving = std::move(inputs); }

  Term attribute(std::string_view name);

  // Gives every gradient, by the chain rule over the steps of a formula for the outputs.
  void differentiate(Formula formula);

 private:
  Backward(const Operator& op, const InputTypes& inputs, const Attributes& given,
           const InputTypes& heads, Subgradient subgradient);

  void record(TermStep step) override { program_.steps.push_back(std::move(step)); }

  // The gradients of a step's inputs, stated here. `totals` has those of its outputs.
  std::vector<Term> reverse(const TermStep& step, const std::vector<Term>& totals,
                            const std::vector<bool>& varies);

  const Operator& op_;
  Attributes attributes_;
  size_t inputs_;
  std::vector<Term> outputs_;
  GradientProgram program_;
};

// Whether a call has a gradient for this input, and takes a head gradient for this output.
bool has_gradient(const Operator& op, size_t input, DType dtype);
bool takes_head(const Operator& op, size_t output, DType dtype);

// The slope of a function with a kink where x is `at`.
template <class A, class B>
Term kinked(Term x, double at, A below, B above) {
  const Term left = like(x, below);
  const Term right = like(x, above);
  return pick(x < at, left, pick(x > at, right, x.owner().between(left, left, right)));
}

// The part of a head gradient that goes to each candidate. `ties` counts the winners.
Term share_of(Term wins, Term ties);

// For each factor, its head times the product of the others in its group, also where some are zero.
// For each element, `tally` counts a mask and `product` multiplies over its group.
template <class Tally, class Product>
Term gradient_of_factors(Term head, Term x, Tally tally, Product product) {
  const Term is_zero = is_equal(x, 0);
  const Term nonzero = pick(is_zero, 1, x);
  const Term all = product(nonzero);
  const Term others = pick(tally(is_zero) > pick(is_zero, like(x, 1.5), 0.5), 0, all / nonzero);
  return x.owner().unless_overflow(head * others, head * all);
}

// The gradient of an operator that only copies elements of its data operands, or fills in zeros.
void gradient_of_copying(Backward& g);

// The same, where all elements keep their order.
void gradient_of_relabelling(Backward& g);

}  // namespace tensorvet
