#include "case/expect.hpp"

#include <algorithm>

#include "case/bodies.hpp"
#include "case/factors.hpp"
#include "case/state_step.hpp"
#include "ops/core/gradient_values.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

void check_outputs(const Case& the_case, const Operator& op, const Step& step,
                   const std::vector<TensorType>& outputs) {
  const auto named =
      static_cast<size_t>(std::ssize(step.outputs) - std::ranges::count(step.outputs, ""));
  if (step.outputs.size() > outputs.size() ||
      named < (op.has_optional_outputs ? 1 : outputs.size())) {
    fail("{} has {}, not {}", step.op, counted(outputs.size(), "output"),
         named < outputs.size() ? named : step.outputs.size());
  }
  for (const auto& [output, input] : step.in_place) {
    const auto position = std::ranges::find(step.outputs, output) - step.outputs.begin();
    if (!can_overwrite(the_case, step, input, outputs[position])) {
      fail(
          "{} cannot write '{}' over '{}': that needs an elementwise operator, and an input of the "
          "output's type that overlaps neither itself nor another view",
          step.op, output, input);
    }
  }
}

void refuse_narrow_dtypes(const Case& the_case, const Step& step) {
  for (const std::string& name : step.inputs) {
    const Input* input = the_case.find_input(name);
    if (input == nullptr || !kNarrowDTypes.contains(input->tensor.dtype())) continue;
    fail("{} does not take {}, which is only for Cast and quantization", step.op,
         name_of(input->tensor.dtype()));
  }
}

// For each value that is not observed, the last step that reads it.
using LastReaders = std::map<std::string, const Step*>;

LastReaders last_readers(const Case& the_case) {
  LastReaders last;
  for (const Step& step : the_case.steps) {
    for (const Strings* names : {&step.inputs, &step.heads}) {
      for (const std::string& name : *names) last[name] = &step;
    }
  }
  for (const std::string& name : the_case.observe) last.erase(name);
  return last;
}

// Those of its inputs that no later step reads.
Strings last_read_by(const Step& step, const LastReaders& last) {
  Strings read;
  for (const Strings* names : {&step.inputs, &step.heads}) {
    for (const std::string& name : *names) {
      const auto found = last.find(name);
      if (found != last.end() && found->second == &step && !name.empty() &&
          std::ranges::count(read, name) == 0)
        read.push_back(name);
    }
  }
  return read;
}

class WorkBudget {
 public:
  WorkBudget(const Case& the_case, const CaseTypes& types, const LastReaders& last,
             const WorkLimits& limits)
      : limits_(limits), held_(limits.elements_held) {
    for (const Input& input : the_case.inputs) hold(input.name, input.tensor.dims());
    for (const Step& step : the_case.steps) {
      if (operator_of(step) == nullptr) continue;
      spend(step, types);
      for (const std::string& name : last_read_by(step, last)) {
        if (const auto held = dims_.extract(name)) held_.refund(held.mapped());
      }
    }
  }

  void hold(const std::string& name, const Dims& dims) {
    held_.spend(name, dims);
    dims_[name] = dims;
  }

 private:
  void spend(const Step& step, const CaseTypes& types) {
    const Operator& op = operator_named(step.op);
    const auto size = [&](const std::string& name) {
      return name.empty() ? 0
                          : static_cast<double>(types.of(name).shape.element_count().value_or(0));
    };
    for (const std::string& name : step.outputs) {
      if (!name.empty() && types.of(name).shape.is_known())
        hold(name, types.of(name).shape.extents());
    }
    const double results = size(step.outputs.front());
    for (const std::string& name : step.inputs) reads_ += op.elementwise ? results : size(name);
    require_within(reads_, limits_.elements_read, step, "elements read");
    // Each step has a limit of its own, and most cases have one step.
    if (std::exchange(is_first_, false)) return;
    products_ +=
        work_of(op, types.inputs_of(step), step.attributes, {types.of(step.outputs.front())});
    if (step.attributes.has("kernel_shape"))
      products_ +=
          results * static_cast<double>(element_count(step.attributes.get<Dims>("kernel_shape")));
    require_within(products_, limits_.products, step, "products");
  }

  static void require_within(double spent, int64_t limit, const Step& step, std::string_view what) {
    if (spent > static_cast<double>(limit))
      fail("{} takes the case above the limit of {} {}", step.op, with_commas(limit), what);
  }

  const WorkLimits& limits_;
  ElementBudget held_;
  std::map<std::string, Dims> dims_;  // Of what is held.
  double reads_ = 0;
  double products_ = 0;
  bool is_first_ = true;
};

const Dims* chosen_for(const Step& step, const Arithmetic& arithmetic) {
  if (arithmetic.chosen == nullptr) return nullptr;
  const auto found = arithmetic.chosen->find(step.outputs.back());
  return found == arithmetic.chosen->end() ? nullptr : &found->second;
}

}  // namespace

CaseTypes::CaseTypes(const Case& the_case, Knowledge knowledge) {
  if (the_case.has_a_body()) {
    *this = CaseTypes(inlined_forward(the_case), knowledge);
    return;
  }
  if (has_control_steps(the_case) && the_case.steps.front().types.empty()) {
    *this = CaseTypes(unrolled(the_case), knowledge);
    // No one reads the type of a sequence or an optional.
    for (const Step& step : the_case.steps) {
      for (const std::string& name : step.outputs)
        types_.try_emplace(name, TensorType{DType::float32});
    }
    return;
  }
  const auto is_hidden = [&](const Input& input) {
    return knowledge == Knowledge::declared && input.declared.has_value();
  };
  for (const Input& input : the_case.inputs) {
    const Shape actual(input.dims());
    const Shape shape = is_hidden(input) ? input.declared.value_or(actual) : actual;
    types_.emplace(input.name, TensorType{input.tensor.dtype(), shape, std::nullopt});
  }
  for_each_use(the_case, [&](const Input& input, const Operand& operand) {
    if (is_hidden(input) || !operand.decides_shape()) return;
    if (input.repeated_to) fail("'{}' decides a shape, and so cannot be a pattern", input.name);
    const TensorType known = known_type(operand, input.tensor);
    TensorType& type = types_.at(input.name);
    if (known.values) type.values = known.values;
    if (known.contents) type.contents = known.contents;
  });

  ElementBudget budget(most_elements_in(the_case));
  for (const Step& step : the_case.steps) {
    for (size_t i = 0; i < step.types.size(); ++i)
      types_.emplace(step.outputs[i], TensorType{step.types[i].dtype, Shape(step.types[i].shape)});
    if (!step.types.empty()) continue;
    const Operator* op = operator_of(step);
    if (op == nullptr) {
      if (step.op != kForeignStep) refuse_narrow_dtypes(the_case, step);
      continue;
    }
    const std::vector<TensorType> outputs =
        infer(*op, inputs_of(step), step.attributes, step.outputs.size());
    if (knowledge == Knowledge::full) check_outputs(the_case, *op, step, outputs);
    for (size_t i = 0; i < std::min(outputs.size(), step.outputs.size()); ++i) {
      if (outputs[i].shape.is_known()) budget.spend(step.outputs[i], outputs[i].shape.extents());
      if (!step.outputs[i].empty()) types_.emplace(step.outputs[i], outputs[i]);
    }
    if (step.runs_backward() && knowledge == Knowledge::full) check_backward(*op, step);
    for (size_t i = 0; i < step.gradients.size(); ++i) {
      if (!step.gradients[i].empty())
        types_.emplace(step.gradients[i],
                       TensorType{of(step.inputs[i]).dtype, of(step.inputs[i]).shape});
    }
  }
}

void CaseTypes::check_backward(const Operator& op, const Step& step) const {
  if (op.gradient == nullptr) fail("{} has no gradient", step.op);
  for (const Strings* names : {&step.inputs, &step.outputs}) {
    for (const std::string& name : *names) {
      if (!name.empty() && !of(name).shape.is_known())
        fail("{} has no gradient while the shape of '{}' is unknown", step.op, name);
    }
  }
  for (size_t i = 0; i < step.heads.size(); ++i) {
    if (step.heads[i].empty()) continue;
    const TensorType& head = of(step.heads[i]);
    const TensorType& output = of(step.outputs[i]);
    if (!takes_head(op, i, output.dtype))
      fail("{} takes no head gradient for output {}", step.op, i);
    if (head.dtype != output.dtype || head.shape != output.shape) {
      fail("{}: the head gradient '{}' must be {}{}, not {}{}", step.op, step.heads[i],
           name_of(output.dtype), to_string(output.shape), name_of(head.dtype),
           to_string(head.shape));
    }
  }
  for (size_t i = 0; i < step.gradients.size(); ++i) {
    if (step.gradients[i].empty()) continue;
    if (step.inputs[i].empty() || !has_gradient(op, i, of(step.inputs[i]).dtype))
      fail("{} has no gradient for input {}", step.op, i);
  }
}

GradientProgram CaseTypes::backward_pass(const Step& step, Subgradient subgradient) const {
  std::vector<bool> wanted(step.gradients.size());
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = !step.gradients[i].empty();
  return at_place(formatted("the gradient of {}", step.op), [&] {
    return Backward::program(operator_named(step.op), inputs_of(step), step.attributes,
                             inputs_of({.inputs = step.heads}), wanted, subgradient);
  });
}

const TensorType& CaseTypes::of(const std::string& name) const {
  const auto found = types_.find(name);
  if (found == types_.end()) fail("'{}' is neither an input nor an operator's output", name);
  return found->second;
}

InputTypes CaseTypes::inputs_of(const Step& step) const {
  InputTypes inputs(step.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!step.inputs[i].empty()) inputs[i] = of(step.inputs[i]);
  }
  return inputs;
}

DType CaseTypes::data_dtype(const Step& step) const {
  if (const Operator* op = operator_of(step); op != nullptr && op->dtype_made != nullptr)
    return op->dtype_made(step.attributes);
  size_t data = 0;
  while (operand_in(step, data).role != Operand::Role::data) ++data;
  return of(step.inputs[data]).dtype;
}

Attributes CaseTypes::attributes_of(const Step& step) const {
  const Operator* op = operator_of(step);
  return op == nullptr ? step.attributes : with_defaults(*op, inputs_of(step), step.attributes);
}

bool can_overwrite(const Case& the_case, const Step& step, const std::string& input,
                   const TensorType& output) {
  const Input* target = the_case.find_input(input);
  if (target == nullptr || !operator_named(step.op).elementwise) return false;
  const Tensor& view = target->tensor;
  const auto is_apart_or_the_same = [&](const Input& other) {
    const Tensor& x = other.tensor;
    return x.storage() != view.storage() ||
           (x.dims() == view.dims() && x.strides() == view.strides() &&
            x.offset() == view.offset());
  };
  return view.dtype() == output.dtype && Shape(target->dims()) == output.shape &&
         !view.overlaps_itself() && std::ranges::all_of(the_case.inputs, is_apart_or_the_same);
}

std::vector<ReferenceTensor> expect(const Case& the_case, const ArithmeticOf& arithmetic_of,
                                    const Carry& carry, const WorkLimits& limits) {
  if (has_control_steps(the_case)) return expect(unrolled(the_case), arithmetic_of, carry, limits);
  const CaseTypes types(the_case, Knowledge::full);
  if (std::ranges::any_of(the_case.inputs, &Input::is_a_pattern))
    fail("a giant case can be evaluated only in pieces");
  // A single step has nothing to free early, and most cases are one.
  const auto last = the_case.steps.size() == 1 ? LastReaders() : last_readers(the_case);
  WorkBudget budget(the_case, types, last, limits);
  const ProductFactors factors(the_case, types);
  std::map<std::string, ReferenceTensor> values;
  std::map<std::string, ReferenceTensor> before_carry;
  for (const Input& input : the_case.inputs) {
    ReferenceTensor& value = values.emplace(input.name, to_reference(input.tensor)).first->second;
    if (carry && input.constant) carry(input.name, value);
    factors.blur_subnormals(input.name, value);
  }
  const auto named = [&](const Strings& names) {
    std::vector<const ReferenceTensor*> tensors(names.size());
    for (size_t i = 0; i < names.size(); ++i)
      tensors[i] = names[i].empty() ? nullptr : &values.at(names[i]);
    return tensors;
  };
  const auto define = [&](const Strings& names, std::vector<ReferenceTensor> results) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i].empty()) continue;
      if (!types.of(names[i]).shape.is_known()) budget.hold(names[i], results.at(i).dims);
      if ((carry || factors.has_source(names[i])) &&
          std::ranges::count(the_case.observe, names[i]) > 0)
        before_carry.emplace(names[i], results.at(i));
      if (carry) carry(names[i], results.at(i));
      factors.blur_subnormals(names[i], results.at(i));
      values.emplace(names[i], std::move(results.at(i)));
    }
  };
  for (const Step& step : the_case.steps) {
    const Operator* op = operator_of(step);
    if (op == nullptr) fail("{} takes only operators, not {}", the_case.property, step.op);
    const Arithmetic arithmetic =
        arithmetic_of ? arithmetic_of(step, types.data_dtype(step)) : Arithmetic{};
    Arithmetic forward = arithmetic;
    forward.factors = factors.dtype_in(step);
    std::vector<ReferenceTensor> outputs =
        evaluate(*op, named(step.inputs), step.attributes, forward, chosen_for(step, arithmetic));
    if (step.runs_backward()) {
      define(step.gradients, evaluate_gradients(*op, types.backward_pass(step, Subgradient::any),
                                                named(step.inputs), named(step.heads),
                                                outputs.front(), arithmetic));
    }
    define(step.outputs, std::move(outputs));
    for (const std::string& name : last_read_by(step, last)) values.erase(name);
  }
  before_carry.merge(values);
  std::vector<ReferenceTensor> observed;
  for (const std::string& name : the_case.observe) {
    observed.push_back(std::move(before_carry.at(name)));
  }
  return observed;
}

}  // namespace tensorvet
