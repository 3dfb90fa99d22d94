#include "ops/core/body.hpp"

#include <cmath>

#include "base/checked.hpp"

namespace tensorvet {
namespace {

// The steps of a formula for one call. Its inputs are the values from 1 on.
class Tape final : public Composer {
 public:
  Tape(const Operator& op, Formula formula, const InputTypes& inputs, const Attributes& attributes,
       Reading reading = {})
      : Composer(Subgradient::any), call(*this, op, {}, attributes, reading) {
    for (const std::optional<TensorType>& input : inputs) {
      const Term term = declare(input);
      call.inputs.push_back(input ? term : Term());
    }
    for (const Term& result : formula(call)) program.results.push_back(result.number());
    program.values = types().size();
    program.drop_unused_steps();
  }

  using Composer::types;

  Call call;
  TermProgram program;

 private:
  void record(TermStep step) override { program.steps.push_back(std::move(step)); }
};

bool is_fully_known(const Operator& op, const InputTypes& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<TensorType>& input = inputs[i];
    if (input && (!input->shape.is_known() ||
                  (op.operand_at(i).decides_shape() && !input->values && !input->contents)))
      return false;
  }
  return true;
}

// An equivalent formula overflows in other places. Of an elementwise one, it still keeps a NaN.
void doubt_what_another_formula_changes(ReferenceTensor& tensor, const Operator& whole) {
  if (!whole.elementwise && !is_float(tensor.dtype)) tensor.doubt_conventions();
  if (!whole.elementwise || !is_float(tensor.dtype)) return tensor.doubt_special_values();
  for (Bounded& x : std::get<std::vector<Bounded>>(tensor.elements)) {
    x.sign_of_zero = Certainty::undetermined;
    if (std::isinf(x.value)) x.certainty = Certainty::undetermined;
  }
}

Arithmetic arithmetic_of_a_step(const Operator& op, DType dtype, Arithmetic declared) {
  // An allowance on every step would leave no comparison decided.
  declared.ulps = 0;
  declared.chosen = nullptr;
  if (op.is_a_product() && is_float(dtype)) declared.factors = dtype;
  // Rounding each step to 16 bits is far more than another formula in float32 can differ by.
  const bool is_widened = size_of(dtype) < 4 && size_of(declared.accumulate) >= 4;
  declared.regrouped = declared.regrouped || !is_widened;
  return declared;
}

std::vector<SharedTensor> evaluate_step(const Evaluation& whole, const TermStep& step,
                                        const std::vector<SharedTensor>& inputs) {
  if (step.op == nullptr) return {step.constant};
  const Arithmetic arithmetic = arithmetic_of_a_step(*step.op, inputs[0]->dtype, whole.arithmetic);
  return evaluate_term_step(step, inputs, arithmetic, [&](ReferenceTensor& result) {
    if (step.op->moves == Moves::nothing) doubt_what_another_formula_changes(result, *whole.op);
  });
}

}  // namespace

Dims Call::extents(size_t input, int64_t rank) const {
  const Dims dims = inputs[input].dims();
  if (std::ssize(dims) != rank)
    fail("{} must have rank {}, not shape {}", op.operand_at(input).name, rank, bracketed(dims));
  return dims;
}

Term Call::shaped(size_t input, const Dims& dims) const {
  if (has(input))
    require_shape(op.operand_at(input).name, Shape(inputs[input].dims()), Shape(dims));
  return (*this)[input];
}

Dims Call::integers(size_t input) const {
  const TensorType& type = g.type_of(inputs[input].number());
  return type.contents ? type.contents->integers() : type.values.value_or(Dims());
}

Reals Call::reals(size_t input) const {
  Reals values;
  for (const Bounded& x : g.type_of(inputs[input].number()).contents->reals())
    values.push_back(x.value);
  return values;
}

Term Call::real(std::string_view name, std::optional<DType> dtype) const {
  return g.number(kFloat32.round(attributes.real(name)), dtype.value_or(inputs[0].dtype()));
}

Operator composed(Operator op, Formula body) {
  op.body = body;
  op.evaluate = [](const Evaluation& in) { evaluate_formula(in, in.op->body); };
  if (op.infer == nullptr) op.infer = infer_like_first<1>;
  return op;
}

Operator differentiable(Operator op, Formula body) {
  op.gradient = [](Backward& g) { g.differentiate(g.op().body); };
  return composed(std::move(op), body);
}

std::vector<TensorType> types_of_body(const Inference& in, const std::vector<DType>& dtypes) {
  std::vector<TensorType> outputs;
  outputs.reserve(dtypes.size());
  for (const DType dtype : dtypes) outputs.push_back({dtype, Shape::unknown_rank()});
  if (!is_fully_known(*in.op, in.inputs)) return outputs;
  const Tape tape(*in.op, in.op->body, in.inputs, in.attributes);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorType& result = tape.type_of(tape.program.results.at(i));
    TV_ASSERT(result.dtype == dtypes[i]);
    outputs[i].shape = result.shape;
  }
  return outputs;
}

void evaluate_formula(const Evaluation& in, Formula formula) {
  InputTypes types(in.inputs.size());
  std::vector<SharedTensor> known(1 + types.size());
  Certainty measured = Certainty::specified;
  for (size_t i = 0; i < types.size(); ++i) {
    if (!in.has(i)) continue;
    types[i] = known_type(in.op->operand_at(i), in[i]);
    if (in.op->operand_at(i).decides_shape()) measured = loosest(measured, in[i].least_certainty());
    known[1 + i] = SharedTensor(SharedTensor(), &in[i]);
    if (!in.op->elementwise || in.op->moves != Moves::nothing) continue;
    auto doubted = std::make_shared<ReferenceTensor>(in[i]);
    doubt_what_another_formula_changes(*doubted, *in.op);
    known[1 + i] = std::move(doubted);
  }
  const Tape tape(*in.op, formula, types, in.attributes, in.reading());
  const std::vector<SharedTensor> results = tape.program.execute(
      std::move(known), [&](const TermStep& step, const std::vector<SharedTensor>& inputs) {
        return evaluate_step(in, step, inputs);
      });
  for (size_t i = 0; i < in.outputs.size(); ++i) {
    ReferenceTensor& output = in.outputs[i] = *results[i];
    output.loosen(loosest(measured, tape.call.certainty));
    output.shape_certainty = tape.call.shape_certainty;
    if (in.arithmetic.ulps == 0 || !kFloats.contains(output.dtype)) continue;
    const RealMath math(output.dtype, in.arithmetic);
    for (Bounded& x : std::get<std::vector<Bounded>>(output.elements)) x = math.store(x);
  }
}

BodyCost cost_of_body(const Operator& op, const InputTypes& inputs, const Attributes& given) {
  BodyCost cost;
  if (!is_fully_known(op, inputs)) return cost;
  const Attributes attributes = with_defaults(op, inputs, given);
  const Tape tape(op, op.body, inputs, attributes);
  for (const TermStep& step : tape.program.steps) {
    const TensorType& result = tape.type_of(step.first_output);
    const auto elements = static_cast<double>(result.shape.element_count().value_or(0));
    cost.elements += elements;
    if (step.op == nullptr) continue;
    InputTypes arguments;
    for (const size_t input : step.inputs) arguments.push_back(tape.types()[input]);
    cost.products += work_of(*step.op, arguments, step.attributes, {result}) - elements;
  }
  return cost;
}

Term doubt_of_overflow(Term term, double factor) {
  return (term.widened() * factor * 0).as(term.dtype());
}

void require_a_modest_table(int64_t rows, int64_t columns) {
  if (checked_multiply(rows, columns, "a table's size") <= kMaxEvaluatedElements) return;
  fail("a table of {} by {} is above the limit of {} elements", rows, columns,
       with_commas(kMaxEvaluatedElements));
}

}  // namespace tensorvet
