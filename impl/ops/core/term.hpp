#pragma once

#include <algorithm>
#include <concepts>
#include <utility>

#include "ops/core/operator.hpp"

// Formulas stated in operators, such as gradients and MXNet's layers. They have bounds in the
// reference, and run on any device.

namespace tensorvet {

class Composer;

// A tensor of a formula that is being stated. The default one is an omitted input.
class Term {
 public:
  Term() = default;
  Term(Composer& owner, size_t number) : owner_(&owner), number_(number) {}

  explicit operator bool() const { return number_ != 0; }
  Composer& owner() const { return *owner_; }
  size_t number() const { return number_; }
  DType dtype() const;
  Dims dims() const;
  int64_t rank() const { return std::ssize(dims()); }
  int64_t size() const { return element_count(dims()); }
  int64_t extent(int64_t axis) const { return dims()[axis < 0 ? axis + rank() : axis]; }

  // An operator with this as its first input.
  Term then(std::string_view op, std::vector<Term> others = {}, Attributes attributes = {}) const;

  Term as(DType dtype) const;
  Term reshaped(const Dims& dims) const;
  Term transposed(const Dims& perm) const;
  Term expanded(const Dims& dims) const;
  Term slice(int64_t axis, int64_t start, int64_t end) const;
  Term unsqueezed(const Dims& axes) const;
  Term padded(int64_t axis, int64_t before, int64_t after) const;  // With zeros.
  Term gathered(int64_t axis, Term indices) const;
  Term at(int64_t axis, int64_t index) const;  // It drops the axis.

  // In float32, if it is narrower or no float.
  Term widened() const;

  // Of each matrix in a stack.
  Term flipped() const;

  // These two keep the axes.
  Term sum(const Dims& axes) const;
  Term mean(const Dims& axes) const;

  // Undoes a broadcast from `dims`.
  Term summed_to(const Dims& dims) const;

 private:
  Composer* owner_ = nullptr;
  size_t number_ = 0;
};

// What a tie or a kink gives.
enum class Subgradient : uint8_t {
  any,  // A bound that covers every valid one.
  one,  // The usual one, for a program that is to be run.
};

// One step over numbered values. Value 0 is an omitted input.
struct TermStep {
  const Operator* op;  // Null for a constant.
  Attributes attributes;
  std::vector<size_t> inputs;
  size_t first_output;
  size_t outputs;
  std::shared_ptr<const ReferenceTensor> constant;
};

using SharedTensor = std::shared_ptr<const ReferenceTensor>;

// A step that is no constant, in the reference. `doubt` is given each result before it is shared.
template <class Doubt>
std::vector<SharedTensor> evaluate_term_step(const TermStep& step,
                                             const std::vector<SharedTensor>& inputs,
                                             const Arithmetic& arithmetic, Doubt doubt) {
  std::vector<const ReferenceTensor*> arguments(inputs.size());
  std::ranges::transform(inputs, arguments.begin(), &SharedTensor::get);
  std::vector<SharedTensor> results;
  for (ReferenceTensor& result : evaluate(*step.op, arguments, step.attributes, arithmetic)) {
    doubt(result);
    results.push_back(std::make_shared<ReferenceTensor>(std::move(result)));
  }
  return results;
}

// Steps over numbered values, and the numbers of their results.
struct TermProgram {
  // `known` holds the values before the first step's. `run(step, inputs)` gives a step's outputs.
  template <class Value, class Run>
  std::vector<Value> execute(std::vector<Value> known, Run run) const {
    known.resize(values);
    std::vector<size_t> uses = uses_of_each_value();
    for (const TermStep& step : steps) {
      std::vector<Value> arguments(step.inputs.size());
      for (size_t i = 0; i < arguments.size(); ++i) {
        Value& value = known[step.inputs[i]];
        arguments[i] = --uses[step.inputs[i]] == 0 ? std::exchange(value, Value()) : value;
      }
      std::ranges::move(run(step, arguments),
                        known.begin() + static_cast<ptrdiff_t>(step.first_output));
    }
    std::vector<Value> given(results.size());
    for (size_t i = 0; i < given.size(); ++i) given[i] = known[results[i]];
    return given;
  }

  std::vector<size_t> uses_of_each_value() const;
  void drop_unused_steps();

  std::vector<TermStep> steps;
  std::vector<size_t> results;
  size_t values = 0;
};

// Numbers terms and infers their types. A subclass keeps the steps.
class Composer {
 public:
  Composer(const Composer&) = delete;
  Composer& operator=(const Composer&) = delete;
  virtual ~Composer() = default;

  const TensorType& type_of(size_t value) const;

  std::vector<Term> call(std::string_view op, const std::vector<Term>& inputs,
                         Attributes attributes = {});

  Term constant(ReferenceTensor tensor);
  Term number(double value, DType dtype, double radius = 0);
  Term filled(const Dims& dims, double value, DType dtype);
  Term integers(const Dims& dims, const Dims& values);
  Term reals(const Dims& dims, std::vector<Bounded> values, DType dtype);
  Term list(const Dims& values) { return integers({std::ssize(values)}, values); }

  // `result`, but undetermined where an intermediate of an equivalent formula overflows.
  Term unless_overflow(Term result, Term intermediate);

  // A slope at a kink, or a share of a tie.
  Term between(Term usual, Term low, Term high);

 protected:
  explicit Composer(Subgradient subgradient) : subgradient_(subgradient) {}

  // A value that no step makes.
  Term declare(std::optional<TensorType> type);

  const InputTypes& types() const { return types_; }
  Subgradient subgradient() const { return subgradient_; }

 private:
  virtual void record(TermStep step) = 0;

  Subgradient subgradient_;
  InputTypes types_{std::nullopt};  // Of each value.
};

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

inline Term matrix_product(Term a, Term b) { return a.then("MatMul", {b}); }

Term concatenated(const std::vector<Term>& parts, int64_t axis);

// Along a new axis.
Term stacked(std::vector<Term> parts, int64_t axis);

// Zeros that stand for any number up to `radii` in size.
inline Term anything_within(Term radii) {
  return radii * radii.owner().number(0, radii.dtype(), 1);
}

// x over counts of terms, which broadcast along its last axis. A count may be past float16's range
// where the quotient is not.
Term over_counts(Term x, const Dims& counts);

// For each position in [0, count), the sum of the terms that have it in `positions`.
Term sum_by_position(Term terms, Term positions, int64_t count);

// 0, 1, 2, ... from `first`, as int64 in this shape.
Term numbering(Composer& g, const Dims& dims, int64_t first = 0);

}  // namespace tensorvet
