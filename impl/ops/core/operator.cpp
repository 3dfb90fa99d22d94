#include "ops/core/operator.hpp"

#include <algorithm>
#include <cmath>
#include <list>

#include "base/checked.hpp"
#include "base/interrupt.hpp"
#include "ops/core/axes.hpp"
#include "ops/core/body.hpp"
#include "ops/core/effort.hpp"

namespace tensorvet {
namespace {

void check_arity(const Operator& op, const InputTypes& inputs) {
  const bool variadic = op.is_variadic();
  if (!variadic && inputs.size() > op.operands.size()) {
    fail("takes at most {}, not {}", counted(op.operands.size(), "input"), inputs.size());
  }
  for (size_t i = 0; i < std::max(inputs.size(), op.operands.size()); ++i) {
    const Operand& operand = op.operand_at(i);
    if (operand.arity != Operand::Arity::optional && (i >= inputs.size() || !inputs[i])) {
      fail("input {} ({}) is required", i, operand.name);
    }
  }
}

void check_operands(const Operator& op, const InputTypes& inputs) {
  std::optional<DType> data_dtype;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<TensorType>& input = inputs[i];
    if (!input) continue;
    const Operand& operand = op.operand_at(i);
    const bool is_data = operand.role == Operand::Role::data;
    const DTypeSet allowed = is_data ? op.dtypes : operand.dtypes;
    if (!allowed.contains(input->dtype)) {
      fail("input {} must be one of {}, not {}", operand.name, joined(allowed.names()),
           name_of(input->dtype));
    }
    if (is_data && data_dtype && data_dtype != input->dtype) {
      fail("data inputs must share a dtype, not {} and {}", name_of(*data_dtype),
           name_of(input->dtype));
    }
    if (is_data) data_dtype = input->dtype;
    // ONNX's own functions give a list of one for a value to fill with, and a scalar for one axis.
    const bool is_one_value = is_data && !op.elementwise && input->shape.has_rank() &&
                              input->shape.rank() == 1 && merge_extents(input->shape[0], 1);
    if (operand.is_scalar && input->shape.has_rank() && input->shape.rank() != 0 && !is_one_value) {
      fail("input {} must be a scalar, not of shape {}", operand.name, to_string(input->shape));
    }
    if (operand.role == Operand::Role::steering && input->shape.has_rank() &&
        input->shape.rank() != 1 && (input->shape.rank() != 0 || operand.name != "axes")) {
      fail("input {} must have rank 1, not shape {}", operand.name, to_string(input->shape));
    }
  }
}

void require_float32(std::string_view name, double real) {
  if (!std::isfinite(kFloat32.round(real))) fail("attribute {} is {}, beyond float32", name, real);
}

Attributes checked_arguments(const Operator& op, const InputTypes& inputs, Attributes attributes) {
  check_arity(op, inputs);
  check_operands(op, inputs);
  for (const auto& [name, value] : attributes) {
    const auto spec = std::ranges::find(op.attributes, name, &AttributeSpec::name);
    if (spec == op.attributes.end()) fail("has no attribute {}", name);
    if (spec->type == AttributeType::real) {
      // JSON does not tell 1 from 1.0.
      const double real = attributes.real(name);
      require_float32(name, real);
      attributes.set(name, real);
    } else if (spec->type == AttributeType::reals && type_of(value) == AttributeType::integers) {
      const Dims& wholes = std::get<Dims>(value);
      attributes.set(name, Reals(wholes.begin(), wholes.end()));
    } else if (spec->type == AttributeType::reals && type_of(value) == AttributeType::reals) {
      for (const double real : std::get<Reals>(value)) require_float32(name, real);
    } else if (spec->type != type_of(value)) {
      fail("attribute {} must be {}, not {}", name, name_of(spec->type), to_string(value));
    } else if (spec->is_flag) {
      attributes.flag(name);
    } else if (!spec->words.empty() &&
               std::ranges::count(spec->words, std::get<std::string>(value)) == 0) {
      fail("attribute {} must be one of {}, not {}", name, joined(spec->words), to_string(value));
    }
  }
  for (const AttributeSpec& spec : op.attributes) {
    if (spec.fallback && !attributes.has(spec.name)) {
      attributes.set(spec.name, *spec.fallback);
    }
  }
  if (op.derive_attributes != nullptr) op.derive_attributes({inputs, attributes}, attributes);
  return attributes;
}

}  // namespace

bool has_modest_extents(const Dims& dims) {
  double reach = 1;
  for (const int64_t extent : dims) reach *= static_cast<double>(std::max<int64_t>(extent, 1));
  return reach <= static_cast<double>(kMaxStride);
}

void require_affordable(int64_t results, int64_t products_each) {
  constexpr int64_t kMaxProducts = int64_t{1} << 31;
  if (checked_multiply(results, products_each, "the count of products") <= kMaxProducts) return;
  fail("{} of {} each is above the limit of {} products", counted(results, "result"),
       counted(products_each, "product"), with_commas(kMaxProducts));
}

const TensorType& Inference::operator[](size_t input) const {
  const std::optional<TensorType>& type = inputs.at(input);
  TV_ASSERT(type.has_value());
  return *type;
}

Dims Inference::extents(size_t input, std::string_view name, int64_t rank) const {
  const Shape& shape = (*this)[input].shape;
  if (!shape.has_rank()) return Shape::of_rank(rank).extents();
  if (shape.rank() != rank)
    fail("{} must have rank {}, not shape {}", name, rank, to_string(shape));
  return shape.extents();
}

void require_min_rank(std::string_view name, const Shape& shape, int64_t rank) {
  if (shape.has_rank() && shape.rank() < rank)
    fail("{} must have rank {} or more, not shape {}", name, rank, to_string(shape));
}

void require_shape(std::string_view name, const Shape& shape, const Shape& wanted) {
  if (!shape.has_rank() || !wanted.has_rank()) return;
  const auto agree = [](int64_t a, int64_t b) { return merge_extents(a, b).has_value(); };
  if (std::ranges::equal(shape.extents(), wanted.extents(), agree)) return;
  fail("{} must have shape {}, not {}", name, to_string(wanted), to_string(shape));
}

int64_t integer_at_least(const Attributes& attributes, std::string_view name, int64_t least) {
  const int64_t value = attributes.integer(name);
  if (value < least) fail("attribute {} must be at least {}, not {}", name, least, value);
  return value;
}

DType dtype_attribute(const Attributes& attributes, std::string_view name, DTypeSet allowed) {
  const int64_t code = attributes.integer(name);
  return at_place(formatted("attribute {}", name),
                  [&] { return dtype_of_onnx_code(code, allowed); });
}

std::vector<Bounded> Evaluation::loaded(size_t input) const {
  std::vector<Bounded> elements = inputs[input]->reals();
  if (!is_float(inputs[input]->dtype)) return elements;
  const RealMath math(inputs[input]->dtype, arithmetic);
  if (!math.flushes()) return elements;
  for (Bounded& x : elements) x = math.load(x);
  return elements;
}

Bounded Evaluation::real_attribute(std::string_view name) const {
  const double value = kFloat32.round(attributes.real(name));
  const double narrowed = float_format(inputs.front()->dtype).round(value);
  return std::isinf(narrowed) ? Bounded::undetermined(value)
                              : Bounded{value, std::abs(narrowed - value)};
}

const Operand& Operator::operand_at(size_t input) const {
  static constexpr Operand kSurplus{"input"};
  return operands.empty() ? kSurplus : operands[std::min(input, operands.size() - 1)];
}

Operator Operator::with(void (*its_gradient)(Backward&)) && {
  gradient = its_gradient;
  return std::move(*this);
}

Operator Operator::with(std::vector<Breach> its_breaches) && {
  breaches = std::move(its_breaches);
  return std::move(*this);
}

Operator Operator::with(Independence its_independence) && {
  independence = its_independence;
  return std::move(*this);
}

Operator Operator::taking_masks() && {
  takes_masks = true;
  return std::move(*this);
}

Operator Operator::moving(Moves how) && {
  moves = how;
  return std::move(*this);
}

double cost_of_a_product(double first_input, double second_input, double output) {
  return std::sqrt(first_input * second_input * output);
}

void add_if_it_spans(InputAxes& axes, size_t input, const Dims& dims, const Dims& result,
                     int64_t axis) {
  const int64_t own = axis - std::ssize(result) + std::ssize(dims);
  if (own >= 0 && dims[own] == result[axis]) axes[input] = own;
}

InputAxes broadcast_axes(const Inference& in, const Dims& result, int64_t axis) {
  InputAxes axes;
  for (size_t i = 0; i < in.inputs.size(); ++i) {
    if (in.has(i)) add_if_it_spans(axes, i, in[i].shape.extents(), result, axis);
  }
  return axes;
}

std::optional<InputAxes> relabelled_axis(const Inference& in, const Dims& result, int64_t axis) {
  const Dims& dims = in[0].shape.extents();
  const int64_t lines = element_count(Dims(result.begin(), result.begin() + axis));
  for (int64_t own = 0, before = 1; own < std::ssize(dims); before *= dims[own++]) {
    if (before == lines && dims[own] == result[axis]) return InputAxes{{0, own}};
  }
  return std::nullopt;
}

std::optional<InputAxes> axis_apart_from(const Dims& axes, const Inference& in, int64_t axis) {
  const int64_t rank = in[0].shape.rank();
  if (std::ranges::any_of(axes, [&](int64_t it) { return it == axis || it == axis - rank; }))
    return std::nullopt;
  InputAxes cut{{0, axis}};
  for (size_t i = 1; i < in.inputs.size(); ++i) {
    if (in.has(i) && in[i].shape.rank() == rank && !in[i].values) cut[i] = axis;
  }
  return cut;
}

std::optional<InputAxes> any_other_axis(const Inference& in, const Dims& result, int64_t axis) {
  if (axis == normalize_axis(in.attributes.integer("axis"), std::ssize(result)))
    return std::nullopt;
  return InputAxes{{0, axis}};
}

// ONNX gives each of the names in these three one meaning, in all its operators.
bool Operand::holds_positions() const {
  return (role == Role::index && (dtypes & kFloats).empty()) || name == "axes";
}

bool AttributeSpec::is_position() const {
  return name == "axis" || name == "start" || name == "end";
}

bool AttributeSpec::is_open_ended() const {
  constexpr std::array<std::string_view, 7> kNames{
      "block_size",        "group",     "output_dtype", "precision", "rotary_embedding_dim",
      "softmax_precision", "stash_type"};
  return type == AttributeType::real || (type == AttributeType::integers && fallback) ||
         std::ranges::count(kNames, name) > 0;
}

TensorType known_type(const Operand& operand, const Tensor& tensor) {
  if (operand.decides_shape()) return known_type(operand, to_reference(tensor));
  return {tensor.dtype(), Shape(tensor.dims())};
}

TensorType known_type(const Operand& operand, const ReferenceTensor& tensor) {
  TensorType type{tensor.dtype, Shape(tensor.dims)};
  if (operand.role == Operand::Role::steering && is_signed_integer(tensor.dtype))
    type.values = tensor.integers();
  if (operand.is_measured) type.contents = std::make_shared<ReferenceTensor>(tensor);
  return type;
}

double work_of(const Operator& op, const InputTypes& inputs, const Attributes& attributes,
               const std::vector<TensorType>& outputs) {
  const auto size = [](const std::optional<TensorType>& type) {
    return type ? static_cast<double>(type->shape.element_count().value_or(0)) : 0;
  };
  double largest = 0;
  for (const TensorType& output : outputs) largest = std::max(largest, size(output));
  if (op.body != nullptr) return largest + cost_of_body(op, inputs, attributes).products;
  return op.cost == nullptr ? largest
                            : largest + op.cost(size(inputs[0]), size(inputs[1]), largest);
}

Attributes with_defaults(const Operator& op, const InputTypes& inputs, const Attributes& given) {
  return at_place(op.name, [&] { return checked_arguments(op, inputs, given); });
}

std::vector<TensorType> infer(const Operator& op, const InputTypes& inputs, const Attributes& given,
                              size_t outputs) {
  return at_place(op.name, [&] {
    return op.infer({inputs, checked_arguments(op, inputs, given), outputs, &op});
  });
}

std::vector<ReferenceTensor> evaluate(const Operator& op,
                                      std::span<const ReferenceTensor* const> operands,
                                      const Attributes& given, const Arithmetic& arithmetic,
                                      const Dims* chosen) {
  stop_if_cancelled();
  std::vector<const ReferenceTensor*> inputs(operands.begin(), operands.end());
  std::list<ReferenceTensor> doubted;
  InputTypes types(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    if (auto copy = inputs[i]->with_inexact_integers_doubted())
      inputs[i] = &doubted.emplace_back(std::move(*copy));
    types[i] = known_type(op.operand_at(i), *inputs[i]);
  }
  return at_place(op.name, [&] {
    const Attributes attributes = checked_arguments(op, types, given);
    std::vector<ReferenceTensor> outputs;
    const std::vector<TensorType> results = op.infer({types, attributes, 1, &op});
    for (const TensorType& type : results) {
      TV_ASSERT(type.shape.is_known());
      if (type.shape.element_count() > kMaxElementsAtOnce ||
          !has_modest_extents(type.shape.extents())) {
        fail("an output of shape {} is above the limit of {} elements", to_string(type.shape),
             with_commas(kMaxElementsAtOnce));
      }
      const auto no_elements = []<class Math>(const Math&) {
        return std::vector<typename Math::Number>();
      };
      outputs.push_back({type.dtype, type.shape.extents(), with_math(type.dtype, {}, no_elements)});
    }
    double elements = 0;
    for (const ReferenceTensor& output : outputs)
      elements += op.cost_of_an_element * static_cast<double>(element_count(output.dims));
    for (const ReferenceTensor* input : inputs)
      elements += input == nullptr ? 0 : static_cast<double>(element_count(input->dims));
    effort_so_far +=
        effort_of(elements, op.cost == nullptr ? 0 : work_of(op, types, attributes, results));
    op.evaluate({inputs, attributes, arithmetic, outputs, chosen, &op});
    return outputs;
  });
}

}  // namespace tensorvet
