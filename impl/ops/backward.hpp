#pragma once

#include <algorithm>
#include <concepts>

#include "ops/operator.hpp"

// A gradient is stated in operators. So it has bounds in the reference, and runs on any device.

namespace tensorvet {

// A tensor of a gradient that is being stated. The default one is an omitted input.
class Term {
 public:
  Term() = default;
  Term(Backward& owner, size_t number) : owner_(&owner), number_(number) {}

  Backward& owner() const { return *owner_; }
  size_t number() const { return number_; }
  DType dtype() const;
  Dims dims() const;
  int64_t rank() const { return std::ssize(dims()); }
  int64_t size() const { return element_count(dims()); }

  // An operator with this as its first input.
  Term then(std::string_view op, std::vector<Term> others = {}, Attributes attributes = {}) const;

  Term as(DType dtype) const;
  Term reshaped(const Dims& dims) const;
  Term transposed(const Dims& perm) const;
  Term expanded(const Dims& dims) const;
  Term slice(int64_t axis, int64_t start, int64_t end) const;

  // Of each matrix in a stack.
  Term flipped() const;

  // These two keep the axes.
  Term sum(const Dims& axes) const;
  Term mean(const Dims& axes) const;

  // Undoes a broadcast from `dims`.
  Term summed_to(const Dims& dims) const;

 private:
  Backward* owner_ = nullptr;
  size_t number_ = 0;
};

// Steps over numbered values. Value 0 is an omitted input; the call's inputs follow, and then one
// head gradient for each output.
struct GradientProgram {
  struct Node {
    const Operator* op;  // Null for a constant.
    Attributes attributes;
    std::vector<size_t> inputs;
    size_t first_output;
    size_t outputs;
    std::shared_ptr<const ReferenceTensor> constant;
  };

  // `known` holds the values before the first node's. `run(node, inputs)` gives a node's outputs.
  template <class Value, class Run>
  std::vector<Value> execute(std::vector<Value> known, Run run) const {
    known.resize(values);
    for (const Node& node : nodes) {
      std::vector<Value> arguments(node.inputs.size());
      for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = known[node.inputs[i]];
      std::ranges::move(run(node, arguments),
                        known.begin() + static_cast<ptrdiff_t>(node.first_output));
    }
    std::vector<Value> results(gradients.size());
    for (size_t i = 0; i < results.size(); ++i) results[i] = known[gradients[i]];
    return results;
  }

  std::vector<Node> nodes;
  std::vector<size_t> gradients;  // For each input; 0 unless it is wanted.
  size_t values = 0;

  // The gradients of these inputs add up to the head gradients, however ties are shared out.
  std::vector<size_t> conserving;
};

// What a tie or a kink gives.
enum class Subgradient : uint8_t {
  any,  // A bound that covers every valid one.
  one,  // The usual one, for a program that is to be run.
};

// What an operator's `gradient` works with.
class Backward {
 public:
  // A head has its output's type, or is empty. The types are fully known.
  static GradientProgram program(const Operator& op, const InputTypes& inputs,
                                 const Attributes& given, const InputTypes& heads,
                                 const std::vector<bool>& wanted, Subgradient subgradient);

  const Operator& op() const { return op_; }
  const Attributes& attributes() const { return attributes_; }  // With the defaults filled in.
  size_t inputs() const { return inputs_; }
  size_t outputs() const { return outputs_.size(); }
  bool has(size_t input) const { return input < inputs_ && types_[1 + input].has_value(); }
  const TensorType& type_of(size_t value) const;

  Term operator[](size_t input) { return has(input) ? Term(*this, 1 + input) : Term(); }
  Term output(size_t position = 0) const { return outputs_[position]; }
  bool has_head(size_t output) const;
  Term head(size_t output = 0);  // Zeros, if there is none.

  // Adds to an input's gradient, summed over the axes along which the input was broadcast.
  void give(size_t input, Term gradient);

  // Says that adding one number to all of these inputs adds it to the output.
  void conserve(std::vector<size_t> inputs) { program_.conserving = std::move(inputs); }

  std::vector<Term> call(std::string_view op, const std::vector<Term>& inputs,
                         Attributes attributes = {});

  Term number(double value, DType dtype, double radius = 0);
  Term attribute(std::string_view name);
  Term filled(const Dims& dims, double value, DType dtype);
  Term integers(const Dims& dims, const Dims& values);
  Term list(const Dims& values) { return integers({std::ssize(values)}, values); }

  // `result`, but undetermined where an intermediate of an equivalent formula overflows.
  Term unless_overflow(Term result, Term intermediate);

  // A slope at a kink, or a share of a tie.
  Term between(Term usual, Term low, Term high);

 private:
  Backward(const Operator& op, const InputTypes& inputs, const Attributes& given,
           const InputTypes& heads, Subgradient subgradient);

  Term constant(ReferenceTensor tensor);
  void drop_unused_nodes();

  const Operator& op_;
  Attributes attributes_;
  size_t inputs_;
  Subgradient subgradient_;
  InputTypes types_;  // Of each value.
  std::vector<Term> outputs_;
  GradientProgram program_;
};

// Whether a call has a gradient for this input, and takes a head gradient for this output.
bool has_gradient(const Operator& op, size_t input, DType dtype);
bool takes_head(const Operator& op, size_t output, DType dtype);

// Arithmetic broadcasts, and a plain number takes the dtype of the term beside it.
template <class A, class B>
concept HasTerm = std::same_as<A, Term> || std::same_as<B, Term>;

inline Term like(Term /*model*/, Term x) { return x; }
inline Term like(Term model, double x) { return model.owner().number(x, model.dtype()); }

template <class A, class B>
Term binary_term(std::string_view op, A a, B b) {
  if constexpr (std::same_as<A, Term>) {
    return a.then(op, {like(a, b)});
  } else {
    return like(b, a).then(op, {b});
  }
}

inline Term operator-(Term x) { return x.then("Neg"); }

#define TENSORVET_TERM_OPERATOR(symbol, op) \
  template <class A, class B>               \
    requires HasTerm<A, B>                  \
  Term operator symbol(A a, B b) {          \
    return binary_term(op, a, b);           \
  }
TENSORVET_TERM_OPERATOR(+, "Add")
TENSORVET_TERM_OPERATOR(-, "Sub")
TENSORVET_TERM_OPERATOR(*, "Mul")
TENSORVET_TERM_OPERATOR(/, "Div")
TENSORVET_TERM_OPERATOR(<, "Less")
TENSORVET_TERM_OPERATOR(>, "Greater")
#undef TENSORVET_TERM_OPERATOR

template <class B>
Term is_equal(Term a, B b) {
  return binary_term("Equal", a, b);
}

template <class A, class B>
  requires HasTerm<A, B>
Term pick(Term condition, A a, B b) {
  if constexpr (std::same_as<A, Term>) {
    return condition.then("Where", {a, like(a, b)});
  } else {
    return condition.then("Where", {like(b, a), b});
  }
}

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

// For each position in [0, count), the sum of the terms that have it in `positions`.
Term sum_by_position(Term terms, Term positions, int64_t count);

// 0, 1, 2, ... from `first`, as int64 in this shape.
Term numbering(Backward& g, const Dims& dims, int64_t first = 0);

}  // namespace tensorvet
