#include "ops/core/instance.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

constexpr std::string_view kOmitted = "_";
constexpr std::string_view kOwnDType = "dtype";

[[noreturn]] void refuse_constant(const Attribute& value, DType dtype) {
  fail("{} does not fit in {}; Cast the tensor beside it to a wider dtype", to_string(value),
       name_of(dtype));
}

double real_of(const Attribute& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  if (!std::holds_alternative<double>(value)) fail("{} is not a number", to_string(value));
  return std::get<double>(value);
}

class Instantiator {
 public:
  Instantiator(const Graph& graph, DType dtype, const Attributes& values, Instance& instance)
      : graph_(graph),
        dtype_(dtype),
        values_(values),
        instance_(instance),
        fresh_names_(graph.steps.size() + graph.numbers.size()) {}

  void add(const Step& written) {
    const Operator& op = operator_named(written.op);
    Step step{.op = written.op, .outputs = written.outputs};
    std::vector<std::optional<Attribute>> operands;
    for (const std::string& name : written.inputs) {
      const Attribute* number = graph_.numbers.find(name);
      operands.emplace_back(number != nullptr ? *number : Symbolic{{name}});
    }
    for (const auto& [keyword, given] : written.attributes) {
      const auto attribute = std::ranges::find(op.attributes, keyword, &AttributeSpec::name);
      const auto position = static_cast<size_t>(
          std::ranges::find(op.operands, keyword, &Operand::name) - op.operands.begin());
      if (attribute != op.attributes.end()) {
        step.attributes.set(keyword, attribute_of(given, *attribute));
      } else if (position < op.operands.size()) {
        operands.resize(std::max(operands.size(), position + 1));
        if (std::exchange(operands[position], given))
          fail("{} is given {} twice", op.name, keyword);
      } else {
        fail("{} has no attribute or input {}", op.name, keyword);
      }
    }
    const std::optional<int64_t> extent = extent_from(op, operands);
    step.inputs = inputs_of(op, operands);
    add_plain(op, std::move(step));
    if (extent) extents_.emplace(written.outputs.front(), *extent);
  }

  // Zeros stand for it, so that the graph has its type.
  void add_open_result(const Graph::Parameter& result) {
    const Dims dims = shape_of(result, values_);
    const std::string shape =
        constant(Tensor::from_integers(DType::int64, {std::ssize(dims)}, dims));
    const Literal zero{Tensor(result.dtype.value_or(dtype_), {1})};
    add_plain(operator_named("ConstantOfShape"),
              {"ConstantOfShape", {{"value", zero}}, {shape}, {result.name}});
    instance_.graph.open_results.push_back({result.name});
  }

 private:
  std::string fresh_name(std::string_view stem) { return formatted("{}#{}", stem, ++fresh_names_); }

  std::optional<int64_t> whole_of(const std::optional<Attribute>& operand) const {
    const std::string* name = operand ? name_in(*operand) : nullptr;
    if (name != nullptr && extents_.contains(*name)) return extents_.at(*name);
    const Attribute* value = name != nullptr ? values_.find(*name) : operand ? &*operand : nullptr;
    const auto* whole = std::get_if<int64_t>(value);
    return whole != nullptr ? std::optional(*whole) : std::nullopt;
  }

  // Such as Mul(2, n). It is a tensor too, but can stand where a shape needs a number.
  std::optional<int64_t> extent_from(const Operator& op,
                                     const std::vector<std::optional<Attribute>>& operands) const {
    if (operands.size() != 2) return {};
    const auto a = whole_of(operands[0]);
    const auto b = whole_of(operands[1]);
    if (!a || !b || std::max({*a, *b}) > INT32_MAX || std::min({*a, *b}) < INT32_MIN) return {};
    if (op.name == "Div" && *b != 0 && *a % *b == 0) return *a / *b;
    if (op.name == "Mul") return *a * *b;
    if (op.name == "Add") return *a + *b;
    return op.name == "Sub" ? std::optional(*a - *b) : std::nullopt;
  }

  // Tensors first, since a number takes its dtype from those beside it.
  Strings inputs_of(const Operator& op, std::vector<std::optional<Attribute>>& operands) {
    Strings inputs(operands.size());
    DType data_dtype = dtype_;
    for (size_t i = 0; i < operands.size(); ++i) {
      std::optional<Attribute>& operand = operands[i];
      const std::string* name = operand ? name_in(*operand) : nullptr;
      if (name == nullptr || (*name != kOmitted && !instance_.types.contains(*name))) continue;
      if (extents_.contains(*name) && op.operand_at(i).decides_shape()) continue;
      if (*name != kOmitted) {
        const bool is_data = op.operand_at(i).role == Operand::Role::data;
        inputs[i] = is_data ? widened_for(op, *name) : *name;
        if (is_data) data_dtype = instance_.types.at(inputs[i]).dtype;
      }
      operand.reset();
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const std::optional<Attribute>& number = operands[i];
      if (!number) continue;
      const Operand& operand = op.operand_at(i);
      DType dtype = data_dtype;
      if (operand.role != Operand::Role::data &&
          (operand.role != Operand::Role::parameter || !operand.dtypes.contains(dtype)))
        dtype =
            operand.dtypes.contains(DType::int64) ? DType::int64 : operand.dtypes.members().front();
      inputs[i] = constant(*number, dtype, operand.role == Operand::Role::steering);
    }
    return inputs;
  }

  // Nothing computes in a narrow dtype.
  std::string widened_for(const Operator& op, const std::string& name) {
    const DType dtype = instance_.types.at(name).dtype;
    return kNarrowDTypes.contains(dtype) && !op.dtypes.contains(dtype) ? cast_to(dtype_, name)
                                                                       : name;
  }

  std::string cast_to(DType dtype, const std::string& name) {
    std::string cast = fresh_name("Cast");
    add_plain(operator_named("Cast"), {"Cast", {{"to", onnx_code(dtype)}}, {name}, {cast}});
    return cast;
  }

  Attribute value_of(const Quantity& term) const {
    const auto* name = std::get_if<std::string>(&term);
    if (name == nullptr) return std::visit([](const auto& held) { return Attribute(held); }, term);
    if (extents_.contains(*name)) return extents_.at(*name);
    if (instance_.types.contains(*name))
      fail("{} is a tensor, where a number is needed", name->substr(0, name->find('#')));
    if (!values_.has(*name)) fail("{} is not defined", *name);
    return *values_.find(*name);
  }

  Attribute resolved(const Attribute& given) const {
    const auto* symbolic = std::get_if<Symbolic>(&given);
    if (symbolic == nullptr) return given;
    if (!symbolic->is_list) return value_of(symbolic->terms.front());
    Dims wholes;
    Reals reals;
    for (const Quantity& term : symbolic->terms) {
      const Attribute value = value_of(term);
      if (const auto* whole = std::get_if<int64_t>(&value)) wholes.push_back(*whole);
      reals.push_back(real_of(value));
    }
    return wholes.size() == reals.size() ? Attribute(wholes) : Attribute(reals);
  }

  Attribute attribute_of(const Attribute& given, const AttributeSpec& wanted) const {
    Attribute value = resolved(given);
    const auto* word = std::get_if<std::string>(&value);
    if (wanted.type == AttributeType::integer && word != nullptr)
      return onnx_code(*word == kOwnDType ? dtype_ : parse_dtype(*word));
    if (wanted.type == AttributeType::tensor)
      return Literal{Tensor::from_reals(dtype_, {1}, Reals{real_of(value)})};
    return value;
  }

  std::string constant(const Attribute& given, DType dtype, bool must_be_list) {
    Attribute value = resolved(given);
    const bool is_scalar =
        type_of(value) != AttributeType::integers && type_of(value) != AttributeType::reals;
    if (const auto* whole = std::get_if<int64_t>(&value)) value = Dims{*whole};
    const auto* wholes = std::get_if<Dims>(&value);
    const Reals reals = wholes != nullptr ? Reals(wholes->begin(), wholes->end())
                        : is_scalar       ? Reals{real_of(value)}
                                          : std::get<Reals>(value);
    const Dims dims = is_scalar && !must_be_list ? Dims{} : Dims{std::ssize(reals)};
    if (!is_float(dtype)) {
      if (wholes == nullptr) fail("{} is no {}", to_string(value), name_of(dtype));
      for (const int64_t whole : *wholes) require_fits(whole, dtype);
      return constant(Tensor::from_integers(dtype, dims, *wholes));
    }
    const Tensor narrow = Tensor::from_reals(dtype, dims, reals);
    if (narrow.reals() == reals) return constant(narrow);

    // An extent outgrows float16 in a few calls only, and those are undetermined.
    for (const double real : name_in(given) != nullptr ? Reals{} : reals) {
      if (std::isfinite(real) && !std::isfinite(float_format(dtype).round(real)))
        refuse_constant(real, dtype);
    }
    // The kernel may hold it wider than the data, which the bound of a cast admits.
    return cast_to(dtype, constant(Tensor::from_reals(DType::float64, dims, reals)));
  }

  std::string constant(const Tensor& tensor) {
    std::string name = fresh_name("constant");
    instance_.graph.constants.push_back({name, tensor});
    instance_.types.emplace(name, TensorType{tensor.dtype(), Shape(tensor.dims())});
    return name;
  }

  InputTypes types_for(const Operator& op, const Step& step) const {
    const std::vector<Input>& constants = instance_.graph.constants;
    InputTypes inputs(step.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (step.inputs[i].empty()) continue;
      const auto constant = std::ranges::find(constants, step.inputs[i], &Input::name);
      if (op.operand_at(i).decides_shape() && constant == constants.end())
        fail("{} decides a shape, so it must be made of numbers and extents", step.inputs[i]);
      inputs[i] = constant != constants.end() ? known_type(op.operand_at(i), constant->tensor)
                                              : instance_.types.at(step.inputs[i]);
    }
    return inputs;
  }

  void add_plain(const Operator& op, Step step) {
    try {
      const InputTypes inputs = types_for(op, step);
      const std::vector<TensorType> outputs =
          infer(op, inputs, step.attributes, step.outputs.size());
      if (outputs.size() < step.outputs.size())
        fail("it has only {}", counted(outputs.size(), "output"));
      while (!op.has_optional_outputs && step.outputs.size() < outputs.size())
        step.outputs.push_back(fresh_name(op.name));
      for (size_t i = 0; i < step.outputs.size(); ++i)
        instance_.types.emplace(step.outputs[i], outputs[i]);
      instance_.work += work_of(op, inputs, step.attributes, outputs);
    } catch (const Error& error) {
      fail("{}({}): {}", op.name,
           joined(step.inputs, ", ", std::bind_front(&Instance::typed, std::cref(instance_))),
           error.what());
    }
    instance_.graph.steps.push_back(std::move(step));
  }

  const Graph& graph_;
  DType dtype_;
  const Attributes& values_;
  Instance& instance_;
  std::map<std::string, int64_t> extents_;  // The results that are worked out from others.
  size_t fresh_names_;                      // Past those that the parser gave.
};

}  // namespace

std::string Instance::typed(const std::string& name) const {
  if (name.empty()) return std::string(kOmitted);
  return formatted("{}: {}{}", name, name_of(types.at(name).dtype),
                   to_string(types.at(name).shape));
}

Instance instantiate(const Graph& graph, DType dtype, std::span<const TensorType> inputs,
                     const Attributes& values) {
  Instance instance{{.outputs = graph.outputs, .has_free_ties = graph.has_free_ties}};
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    instance.graph.inputs.push_back({graph.inputs[i].name, graph.inputs[i].dtype});
    instance.types.emplace(graph.inputs[i].name, inputs[i]);
    instance.work += static_cast<double>(inputs[i].shape.element_count().value_or(0));
  }
  instance.graph.constants = graph.constants;
  for (const Input& constant : graph.constants)
    instance.types.emplace(constant.name,
                           TensorType{constant.tensor.dtype(), Shape(constant.dims())});
  Instantiator instantiator(graph, dtype, values, instance);
  for (const Step& step : graph.steps) instantiator.add(step);
  for (const Graph::Parameter& result : graph.open_results) instantiator.add_open_result(result);
  return instance;
}

void require_fits(int64_t value, DType dtype) {
  if (value < lowest_integer(dtype) || std::cmp_greater(value, highest_integer(dtype)))
    refuse_constant(value, dtype);
}

}  // namespace tensorvet
