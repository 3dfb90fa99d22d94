#include "harness/spec.hpp"

#include <algorithm>
#include <cmath>

#include "base/checked.hpp"
#include "harness/expect.hpp"
#include "ops/registry.hpp"

namespace tensorvet {
namespace {

using Expression = Spec::Expression;

constexpr std::string_view kOmitted = "_";
constexpr std::string_view kOwnDType = "dtype";

int64_t options_with_zero(const Spec::Number& number) {
  return number.listed.empty() ? (number.high - number.low) / number.step + 1
                               : std::ssize(number.listed);
}

int64_t zeros_left_out(const Spec::Number& number) {
  return number.is_extent && number.allows(0) && options_with_zero(number) > 1 ? 1 : 0;
}

[[noreturn]] void refuse_constant(const Attribute& value, DType dtype) {
  fail("{} does not fit in {}; Cast the tensor beside it to a wider dtype", to_string(value),
       name_of(dtype));
}

void require_fits(int64_t value, DType dtype) {
  if (value < lowest_integer(dtype) || std::cmp_greater(value, highest_integer(dtype)))
    refuse_constant(value, dtype);
}

// The ignore_index of the loss that these are the labels of, and nothing else.
std::optional<int64_t> ignored_by_its_reader(const std::string& name, const Case& outline) {
  const auto reads_it = [&](const Step& step) { return std::ranges::count(step.inputs, name) > 0; };
  if (std::ranges::count_if(outline.steps, reads_it) != 1) return std::nullopt;
  const Step& reader = *std::ranges::find_if(outline.steps, reads_it);
  if (reader.attributes.has("ignore_index")) return reader.attributes.integer("ignore_index");
  const bool passes_it_on =
      reader.op == "Cast" || operator_named(reader.op).gradient == gradient_of_relabelling;
  return passes_it_on ? ignored_by_its_reader(reader.outputs.front(), outline) : std::nullopt;
}

// Turns a spec's expressions into steps, for one dtype and one value of each number.
class Outliner {
 public:
  Outliner(DType dtype, const Attributes& numbers, FusedKernel::Outline& outline)
      : dtype_(dtype), numbers_(numbers), outline_(outline) {}

  const TensorType& type_of(const std::string& name) const { return types_.at(name); }

  std::string typed(const std::string& name) const {
    if (name.empty()) return std::string(kOmitted);
    return formatted("{}: {}{}", name, name_of(type_of(name).dtype),
                     to_string(type_of(name).shape));
  }

  void declare(const Spec::Argument& argument) {
    Dims dims = argument.has_leading_axes ? numbers_.get<Dims>(Spec::kLeadingAxes) : Dims{};
    for (const Spec::Size& size : argument.shape) dims.push_back(size_of(size, numbers_));
    const DType dtype = argument.dtype.value_or(dtype_);
    if (argument.below && is_float(dtype))
      fail("{} is below something, so it needs an integer dtype", argument.name);
    if (argument.ignored) require_fits(*argument.ignored, dtype);
    if (argument.distinct != Spec::Distinct::no && dtype == DType::boolean)
      fail("{} is bool, and so cannot be distinct", argument.name);
    if (argument.below && size_of(*argument.below, numbers_) == 0 && element_count(dims) > 0)
      fail("no index in {} can be below 0", argument.name);
    outline_.the_case.inputs.push_back(
        {argument.name, Tensor(dtype, dims, Dims(dims.size()), 0, Tensor(dtype, {}).storage())});
    types_.emplace(argument.name, TensorType{dtype, Shape(dims)});
    outline_.work += static_cast<double>(element_count(dims));
  }

  std::string call(const Expression& it, Strings outputs) {
    const Operator& op = operator_named(it.name);
    Step step{.op = it.name};
    std::vector<const Expression*> operands;
    for (const Expression& item : it.items) {
      const auto attribute = std::ranges::find(op.attributes, item.keyword, &AttributeSpec::name);
      const auto operand = std::ranges::find(op.operands, item.keyword, &Operand::name);
      if (item.keyword.empty()) {
        operands.push_back(&item);
      } else if (attribute != op.attributes.end()) {
        step.attributes.set(item.keyword, attribute_of(item, *attribute));
      } else if (operand != op.operands.end()) {
        const auto position = static_cast<size_t>(operand - op.operands.begin());
        operands.resize(std::max(operands.size(), position + 1));
        if (std::exchange(operands[position], &item) != nullptr)
          fail("{} is given {} twice", op.name, item.keyword);
      } else {
        fail("{} has no attribute or input {}", op.name, item.keyword);
      }
    }
    step.inputs = inputs_of(op, operands);
    step.outputs = std::move(outputs);
    return add(op, std::move(step));
  }

 private:
  std::string fresh_name(std::string_view stem) { return formatted("{}#{}", stem, ++names_); }

  bool is_tensor(const Expression& it) const {
    return it.form == Expression::Form::call ||
           (it.form == Expression::Form::name && types_.contains(it.name));
  }

  // Tensors first, since a number takes its dtype from those beside it.
  Strings inputs_of(const Operator& op, const std::vector<const Expression*>& operands) {
    Strings inputs(operands.size());
    std::optional<DType> data_dtype;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == nullptr || !is_tensor(*operands[i])) continue;
      inputs[i] =
          operands[i]->form == Expression::Form::call ? call(*operands[i], {}) : operands[i]->name;
      if (op.operand_at(i).role == Operand::Role::data) data_dtype = type_of(inputs[i]).dtype;
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == nullptr || !inputs[i].empty() || operands[i]->name == kOmitted) continue;
      const Operand& operand = op.operand_at(i);
      DType dtype = data_dtype.value_or(dtype_);
      if (operand.role != Operand::Role::data &&
          (operand.role != Operand::Role::parameter || !operand.dtypes.contains(dtype)))
        dtype =
            operand.dtypes.contains(DType::int64) ? DType::int64 : operand.dtypes.members().front();
      inputs[i] = constant(*operands[i], dtype, operand.role == Operand::Role::steering);
    }
    return inputs;
  }

  Attribute value_of(const Expression& it) const {
    if (it.form == Expression::Form::literal) return it.literal;
    if (it.form == Expression::Form::list) {
      Dims wholes;
      Reals reals;
      for (const Expression& item : it.items) {
        const Attribute value = value_of(item);
        if (const auto* whole = std::get_if<int64_t>(&value)) wholes.push_back(*whole);
        reals.push_back(real_of(value));
      }
      return wholes.size() == reals.size() ? Attribute(wholes) : Attribute(reals);
    }
    if (is_tensor(it)) fail("{} is a tensor, where a number is needed", it.name);
    if (!numbers_.has(it.name)) fail("{} is not defined", it.name);
    return *numbers_.find(it.name);
  }

  static double real_of(const Attribute& value) {
    if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
    if (!std::holds_alternative<double>(value)) fail("{} is not a number", to_string(value));
    return std::get<double>(value);
  }

  Attribute attribute_of(const Expression& it, const AttributeSpec& wanted) const {
    Attribute value = value_of(it);
    const auto* word = std::get_if<std::string>(&value);
    if (wanted.type == AttributeType::integer && word != nullptr)
      return onnx_code(*word == kOwnDType ? dtype_ : parse_dtype(*word));
    if (wanted.type == AttributeType::tensor)
      return Literal{Tensor::from_reals(dtype_, {1}, Reals{real_of(value)})};
    return value;
  }

  std::string constant(const Expression& it, DType dtype, bool is_list) {
    Attribute value = value_of(it);
    const bool is_scalar = it.form != Expression::Form::list;
    if (const auto* whole = std::get_if<int64_t>(&value)) value = Dims{*whole};
    const auto* wholes = std::get_if<Dims>(&value);
    const Reals reals = wholes != nullptr ? Reals(wholes->begin(), wholes->end())
                        : is_scalar       ? Reals{real_of(value)}
                                          : std::get<Reals>(value);
    const Dims dims = is_scalar && !is_list ? Dims{} : Dims{std::ssize(reals)};
    if (!is_float(dtype)) {
      if (wholes == nullptr) fail("{} is no {}", to_string(value), name_of(dtype));
      for (const int64_t whole : *wholes) require_fits(whole, dtype);
      return constant(Tensor::from_integers(dtype, dims, *wholes));
    }
    const Tensor narrow = Tensor::from_reals(dtype, dims, reals);
    if (narrow.reals() == reals) return constant(narrow);
    // An extent outgrows float16 in a few calls only, and those are undetermined.
    for (const double real : it.form == Expression::Form::name ? Reals{} : reals) {
      if (std::isfinite(real) && !std::isfinite(float_format(dtype).round(real)))
        refuse_constant(real, dtype);
    }
    // The kernel may hold it wider than the data, which the bound of a cast admits.
    return add(operator_named("Cast"),
               {"Cast",
                {{"to", onnx_code(dtype)}},
                {constant(Tensor::from_reals(DType::float64, dims, reals))}});
  }

  std::string constant(const Tensor& tensor) {
    std::string name = fresh_name("constant");
    outline_.the_case.inputs.push_back({.name = name, .tensor = tensor, .constant = true});
    types_.emplace(name, TensorType{tensor.dtype(), Shape(tensor.dims())});
    return name;
  }

  InputTypes types_for(const Operator& op, const Step& step) const {
    InputTypes inputs(step.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (step.inputs[i].empty()) continue;
      const Input* input = outline_.the_case.find_input(step.inputs[i]);
      const bool is_constant = input != nullptr && input->constant;
      if (op.operand_at(i).decides_shape() && !is_constant)
        fail("{} decides a shape, so it must be made of numbers and extents", step.inputs[i]);
      inputs[i] =
          is_constant ? known_type(op.operand_at(i), input->tensor) : type_of(step.inputs[i]);
    }
    return inputs;
  }

  std::string add(const Operator& op, Step step) {
    const std::string place =
        formatted("{}({})", op.name,
                  joined(step.inputs, ", ", [&](const std::string& name) { return typed(name); }));
    if (step.outputs.empty()) step.outputs = {fresh_name(op.name)};
    const InputTypes inputs = at_place(place, [&] { return types_for(op, step); });
    const std::vector<TensorType> outputs = at_place(place, [&] {
      std::vector<TensorType> all = infer(op, inputs, step.attributes, step.outputs.size());
      if (all.size() < step.outputs.size()) fail("it has only {}", counted(all.size(), "output"));
      return all;
    });
    while (!op.has_optional_outputs && step.outputs.size() < outputs.size())
      step.outputs.push_back(fresh_name(op.name));
    for (size_t i = 0; i < step.outputs.size(); ++i) types_.emplace(step.outputs[i], outputs[i]);
    outline_.work += work_of(op, inputs, outputs);
    outline_.the_case.steps.push_back(std::move(step));
    return outline_.the_case.steps.back().outputs.front();
  }

  DType dtype_;
  const Attributes& numbers_;
  FusedKernel::Outline& outline_;
  std::map<std::string, TensorType> types_;
  int names_ = 0;
};

}  // namespace

int64_t Spec::Number::options() const { return options_with_zero(*this) - zeros_left_out(*this); }

Attribute Spec::Number::option(int64_t position) const {
  position = std::min(position, options() - 1) + zeros_left_out(*this);
  return listed.empty() ? Attribute(low + position * step) : listed[position];
}

bool Spec::Number::allows(int64_t value) const {
  if (!listed.empty()) return std::ranges::count(listed, Attribute(value)) > 0;
  return value >= low && value <= high && (value - low) % step == 0;
}

int64_t size_of(const Spec::Size& size, const Attributes& numbers) {
  int64_t sum = 0;
  for (const Strings& factors : size) {
    int64_t product = 1;
    for (const std::string& factor : factors) {
      const std::optional<int64_t> whole = parse_integer<int64_t>(factor);
      product = checked_multiply(product, whole ? *whole : numbers.integer(factor), "an extent");
    }
    sum = checked_add(sum, product, "an extent");
  }
  return sum;
}

FusedKernel::FusedKernel(OperatorSupport its_support, bool runs_backward)
    : support(std::move(its_support)), is_backward(runs_backward) {
  require_kernel_name(support.op);
  at_place("the spec of " + support.op, [&] {
    spec = Spec::parse(support.spec);
    if (std::ranges::all_of(spec.arguments, [](const auto& it) { return it.dtype.has_value(); }))
      fail("some input must have no dtype of its own, and so take the binding's");
  });
  // Extents of 1 would broadcast, and equal ones agree, whatever their names.
  Attributes unlike{{std::string(Spec::kLeadingAxes), Dims{2}}};
  int64_t position = 1;
  for (const Spec::Number& number : spec.numbers)
    unlike.set(number.name, number.option(number.is_extent ? ++position : 0));
  for (const DType dtype : support.dtypes.members()) {
    const Case tried = outline(dtype, unlike).the_case;
    for (Spec::Argument& argument : spec.arguments) {
      if (argument.below && !argument.ignored)
        argument.ignored = ignored_by_its_reader(argument.name, tried);
    }
  }
}

const Spec::Argument* FusedKernel::crowded_input(const Case& outline) const {
  TV_ASSERT(outline.fused.has_value());
  for (size_t i = 0; i < spec.arguments.size(); ++i) {
    const Spec::Argument& argument = spec.arguments[i];
    const Tensor& tensor = outline.inputs[i].tensor;
    if (argument.distinct == Spec::Distinct::no || tensor.size() == 0) continue;
    // Those of one sign, and for a float those up to 1.
    uint64_t values = is_float(tensor.dtype()) ? float_format(tensor.dtype()).encode(1)
                                               : highest_integer(tensor.dtype());
    if (argument.below)
      values = std::min<uint64_t>(values, size_of(*argument.below, outline.fused->extents));
    const bool is_by_row = argument.distinct == Spec::Distinct::in_rows && tensor.rank() > 0;
    if (std::cmp_greater(is_by_row ? tensor.dims().back() : tensor.size(), values))
      return &argument;
  }
  return nullptr;
}

FusedKernel::Outline FusedKernel::outline(DType dtype, const Attributes& numbers) const {
  Outline result;
  Fusion fused{{.op = support.op, .outputs = spec.outputs}, dtype, {}, spec.has_free_ties};
  Strings settings;
  for (const Spec::Number& number : spec.numbers) {
    (number.is_extent ? fused.extents : fused.call.attributes)
        .set(number.name, *numbers.find(number.name));
    settings.push_back(formatted("{}={}", number.name, to_string(*numbers.find(number.name))));
  }
  at_place(formatted("the spec of {}{}{}", support.op, settings.empty() ? "" : ", with ",
                     joined(settings)),
           [&] {
             Outliner outliner(dtype, numbers, result);
             for (const Spec::Argument& argument : spec.arguments) {
               outliner.declare(argument);
               fused.call.inputs.push_back(argument.name);
               if (argument.has_leading_axes)
                 fused.extents.set(Spec::kLeadingAxes, numbers.get<Dims>(Spec::kLeadingAxes));
             }
             for (const auto& [names, call] : spec.assignments) outliner.call(call, names);
             for (const auto& [output, input] : spec.in_place) {
               const TensorType& room = outliner.type_of(input);
               if (room.dtype != outliner.type_of(output).dtype ||
                   room.shape != outliner.type_of(output).shape)
                 fail("{} cannot be written over {}", outliner.typed(output),
                      outliner.typed(input));
             }
           });
  fused.call.in_place = spec.in_place;
  result.the_case.observe = spec.outputs;
  result.the_case.fused = std::move(fused);
  return result;
}

}  // namespace tensorvet
