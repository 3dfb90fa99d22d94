#include <algorithm>

#include "ops/core/operator.hpp"
#include "ops/creation/constant.hpp"
#include "ops/draw/draw.hpp"

// The operators whose elements come from an attribute.

namespace tensorvet::ops {
namespace {

Literal draw_literal(Draw& draw, const Dims& dims, Values values = Values::any) {
  Literal literal{draw.tensor(draw.dtype(), dims, values).tensor};
  draw.inputs.pop_back();
  return literal;
}

void draw_constant(Draw& draw) {
  const bool is_real = draw.dtype() == DType::float32;
  const bool has_shorthand = is_real || draw.dtype() == DType::int64;
  const size_t form = has_shorthand ? draw.choices().weighted("form", {6, 1, 2, 2})
                                    : draw.choices().weighted("form", {9, 1});
  if (form < 2) {
    draw.attributes.set(form == 0 ? "value" : "sparse_value",
                        draw_literal(draw, draw.shape(static_cast<int64_t>(form))));
    return;
  }
  // JSON has no infinity, and no type for an empty list.
  const Tensor values = draw_literal(draw, {form == 2 ? 1 : draw.positive_extent()},
                                     is_real ? Values::moderate : Values::any)
                            .tensor;
  if (is_real) {
    draw.attributes.set(form == 2 ? "value_float" : "value_floats",
                        form == 2 ? Attribute(values.reals().front()) : values.reals());
  } else {
    draw.attributes.set(form == 2 ? "value_int" : "value_ints",
                        form == 2 ? Attribute(values.integers().front()) : values.integers());
  }
}

DType dtype_of_constant(const Attributes& attributes) {
  for (const auto& [name, value] : attributes) {
    if (const auto* literal = std::get_if<Literal>(&value)) return literal->tensor.dtype();
    if (name.starts_with("value_int")) return DType::int64;
  }
  return DType::float32;
}

TensorType checked_constant(DType dtype, Shape shape) {
  if (!kCommonDTypes.contains(dtype))
    fail("value must be one of {}, not {}", joined(kCommonDTypes.names()), name_of(dtype));
  return {dtype, std::move(shape)};
}

void draw_filled(Draw& draw) {
  if (draw.dtype() != DType::float32 || !draw.choices().chance("value omitted", 20)) {
    const Literal value = draw_literal(draw, {1});
    if (draw.choices().chance("edge value", 50))
      value.tensor.assign(std::array{draw_edge(draw.choices(), draw.dtype())});
    draw.attributes.set("value", value);
  }
  draw.list(draw.shape());
}

std::vector<TensorType> infer_filled(const Inference& in) {
  const Tensor& value = in.attributes.get<Literal>("value").tensor;
  if (value.size() != 1) fail("value must have one element, not be {}", tensor_text(value));
  const std::optional<Dims>& extents = in[0].values;
  if (!extents)
    return {checked_constant(value.dtype(), in[0].shape.is_known() ? Shape::of_rank(in[0].shape[0])
                                                                   : Shape::unknown_rank())};
  if (std::ranges::any_of(*extents, [](int64_t extent) { return extent < 0; }))
    fail("extents must not be negative, as in {}", bracketed(*extents));
  return {checked_constant(value.dtype(), Shape(*extents))};
}

void evaluate_filled(const Evaluation& in) {
  in.output().elements = to_reference(in.attributes.get<Literal>("value").tensor)
                             .take(Dims(element_count(in.output().dims), 0));
}

}  // namespace

Tensor constant_of(const Attributes& attributes) {
  if (attributes.size() != 1) fail("needs exactly one attribute, not {}", attributes.size());
  const auto& [name, value] = *attributes.begin();
  switch (type_of(value)) {
    case AttributeType::tensor: return std::get<Literal>(value).tensor;
    case AttributeType::integer:
      return Tensor::from_integers(DType::int64, {}, Dims{std::get<int64_t>(value)});
    case AttributeType::real:
      return Tensor::from_reals(DType::float32, {}, Reals{std::get<double>(value)});
    case AttributeType::integers:
      return Tensor::from_integers(DType::int64, {std::ssize(std::get<Dims>(value))},
                                   std::get<Dims>(value));
    case AttributeType::reals:
      return Tensor::from_reals(DType::float32, {std::ssize(std::get<Reals>(value))},
                                std::get<Reals>(value));
    default: fail("strings are out of scope, and {} is {}", name, to_string(value));
  }
}

// sparse_value is held as the dense tensor that it stands for.
Operator constant() {
  const Breach text{"strings are out of scope", [](Arguments& call) {
                      call.attributes = {{"value_string", "seven"}};
                      return "seven";
                    }};
  return {.name = "Constant",
          .dtypes = kCommonDTypes,
          .attributes = {{"value", AttributeType::tensor},
                         {"sparse_value", AttributeType::tensor},
                         {"value_float", AttributeType::real},
                         {"value_floats", AttributeType::reals},
                         integer_spec("value_int"),
                         {"value_ints", AttributeType::integers},
                         {"value_string", AttributeType::string},
                         {"value_strings", AttributeType::strings}},
          .draw = draw_constant,
          .infer =
              [](const Inference& in) {
                const Tensor value = constant_of(in.attributes);
                return std::vector{checked_constant(value.dtype(), Shape(value.dims()))};
              },
          .evaluate =
              [](const Evaluation& in) { in.output() = to_reference(constant_of(in.attributes)); },
          .special_paths =
              [](const Inference& in) {
                return in.attributes.has("value") ? Strings{}
                                                  : Strings{in.attributes.begin()->first};
              },
          .dtype_made = dtype_of_constant,
          .breaches = {text}};
}

Operator constant_of_shape() {
  return {.name = "ConstantOfShape",
          .dtypes = kCommonDTypes,
          .operands = {steering_operand("shape")},
          .attributes = {{"value", AttributeType::tensor, Literal{Tensor(DType::float32, {1})}}},
          .draw = draw_filled,
          .infer = infer_filled,
          .evaluate = evaluate_filled,
          .dtype_made = dtype_of_constant,
          .breaches = {
              breach::first_element(0, -3, "must not be negative"),
              breach::attribute("value", Literal{Tensor(DType::float32, {2})}, "one element")}};
}

}  // namespace tensorvet::ops
