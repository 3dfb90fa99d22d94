#include <algorithm>
#include <cmath>

#include "ops/core/axes.hpp"
#include "ops/core/operator.hpp"
#include "ops/core/remap.hpp"
#include "ops/draw/draw.hpp"
#include "ops/elementwise/cast.hpp"

namespace tensorvet::ops {
namespace {

constexpr DTypeSet kScaleDTypes{DType::float32, DType::float16, DType::bfloat16};
constexpr DTypeSet kPowers{DType::float8_e8m0fnu};  // The block scales of the MX formats.
constexpr DTypeSet kQuantized =
    DTypeSet{DType::int8, DType::uint8, DType::int16, DType::uint16} | (kNarrowDTypes - kPowers);

int64_t blocks_in(int64_t extent, int64_t block_size) {
  return extent == Shape::kUnknown ? extent : parts_in(extent, block_size);
}

bool is_one_number(const Shape& shape) { return shape.admits({}) || shape.admits({1}); }

// Adds x and the scale, and gives the scale's shape.
Dims draw_scaled(Draw& draw, DType usual_scale, DTypeSet scale_dtypes) {
  Choices& choices = draw.choices();
  const Dims dims = draw.shape();
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  const size_t granularity = rank == 0 ? 0 : choices.weighted("granularity", {4, 3, 3});
  Dims scale;
  if (granularity > 0) {
    const int64_t axis = draw.axis(rank);
    draw.set("axis", draw.spelled(axis, rank), 1);
    scale = {dims[axis]};
    if (granularity == 2) {
      const int64_t block_size = choices.pick("block_size", std::array{2, 1, 3, 4, 16, 32});
      draw.set("block_size", block_size);
      scale = dims;
      scale[axis] = blocks_in(dims[axis], block_size);
    }
  }
  draw.positive(draw.own_dtype("scale dtype", usual_scale, scale_dtypes), scale, false,
                Values::moderate);
  return scale;
}

// ONNX expects zero for floats and for int32.
void draw_zero_point(Draw& draw, DType dtype, const Dims& dims) {
  if (!is_float(dtype) && dtype != DType::int32) {
    draw.tensor(dtype, dims);
  } else {
    draw.inputs.emplace_back(DrawnInput{Tensor(dtype, dims), false});
  }
}

void check_granularity(const Inference& in) {
  const Shape& x = in[0].shape;
  const Shape& scale = in[1].shape;
  const int64_t block_size = integer_at_least(in.attributes, "block_size", 0);
  if (in.has(2) && !(is_one_number(scale) && is_one_number(in[2].shape)))
    require_shape("zero_point", in[2].shape, scale);
  if (!x.has_rank() || (block_size == 0 && is_one_number(scale))) return;
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), x.rank());
  Dims wanted{x[axis]};
  if (block_size > 0) {
    wanted = x.extents();
    wanted[axis] = blocks_in(x[axis], block_size);
  }
  require_shape("scale", scale, Shape(wanted));
}

// For each element of x, the position of its scale and its zero point.
Dims scale_positions(const Evaluation& in) {
  const Dims& x = in[0].dims;
  const int64_t block_size = in.attributes.integer("block_size");
  if (element_count(in[1].dims) == 1) return Dims(element_count(x), 0);
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), std::ssize(x));
  Dims scale = in[1].dims;
  if (block_size == 0) {
    scale.assign(x.size(), 1);
    scale[axis] = x[axis];
  }
  return remap_axes(scale, x, [&](int64_t each, int64_t i) {
    return each == axis ? i / std::max<int64_t>(block_size, 1) : std::min(i, scale[each] - 1);
  });
}

// `combine(x, scale, zero_point)` gives each element.
template <class Combine>
auto combine_with_scales(const Evaluation& in, Combine combine) {
  const std::vector<Bounded> x = in.loaded(0);
  const std::vector<Bounded> scales = in.loaded(1);
  const std::vector<Bounded> zeros = in.has(2) ? in.loaded(2) : std::vector<Bounded>(scales.size());
  const Dims positions = scale_positions(in);
  std::vector<decltype(combine(x[0], x[0], x[0]))> results(x.size());
  for (size_t i = 0; i < x.size(); ++i)
    results[i] = combine(x[i], scales[positions[i]], zeros[positions[i]]);
  return results;
}

// 0 stands for `usual`.
DType optional_dtype(const Attributes& attributes, std::string_view name, DType usual,
                     DTypeSet allowed) {
  return attributes.integer(name) == 0 ? usual : dtype_attribute(attributes, name, allowed);
}

void draw_quantize(Draw& draw) {
  Choices& choices = draw.choices();
  const Dims scale = draw_scaled(draw, is_float(draw.dtype()) ? draw.dtype() : DType::float32,
                                 kScaleDTypes | kPowers | DTypeSet{DType::int32});
  std::vector targets{DType::uint8, DType::int8,   DType::uint8,         DType::int8,
                      DType::int16, DType::uint16, DType::float8_e4m3fn, DType::float8_e5m2};
  std::ranges::copy(((kQuantized - kDefaultDTypes) & draw.style().dtypes).members(),
                    std::back_inserter(targets));
  const DType target = choices.pick("quantized dtype", targets);
  const bool has_zero_point = !choices.chance("zero_point omitted", 30);
  if (has_zero_point) draw_zero_point(draw, target, scale);
  if ((!has_zero_point && target != DType::uint8) || choices.chance("output_dtype given", 15))
    draw.set("output_dtype", onnx_code(target));
  if (is_float(target)) draw.flag("saturate", true);
  if (choices.chance("precision given", 8))
    draw.set("precision", onnx_code(draw_dtype(choices, "precision", kScaleDTypes)));
}

std::vector<TensorType> infer_quantize(const Inference& in) {
  check_granularity(in);
  optional_dtype(in.attributes, "precision", DType::float32, kFloats);
  const DType dtype = optional_dtype(in.attributes, "output_dtype",
                                     in.has(2) ? in[2].dtype : DType::uint8, kQuantized);
  if (in.has(2) && dtype != in[2].dtype)
    fail("output_dtype must be zero_point's {}, not {}", name_of(in[2].dtype), name_of(dtype));
  return {{dtype, in[0].shape}};
}

template <class T>
Whole<T> saturated(const Bounded& quotient, const Bounded& zero_point, DType dtype,
                   Reading reading) {
  const Certainty certainty = loosest(quotient.certainty, zero_point.certainty);
  if (std::isnan(quotient.value)) {
    const WholeMath<T> math(dtype);
    return {reading.pick<T>(
                {static_cast<T>(zero_point.value), math.lowest().value, math.highest().value, 0}),
            loosest(certainty, Certainty::conventional)};
  }
  const auto level = [&](double x) {
    return std::clamp(std::nearbyint(x) + zero_point.value,
                      static_cast<double>(lowest_integer(dtype)),
                      static_cast<double>(highest_integer(dtype)));
  };
  return Whole<T>::within(level(quotient.value), level(quotient.value - quotient.radius),
                          level(quotient.value + quotient.radius), certainty);
}

void evaluate_quantize(const Evaluation& in) {
  const RealMath math(
      optional_dtype(in.attributes, "precision",
                     kFloats.contains(in[1].dtype) ? in[1].dtype : DType::float32, kFloats),
      in.arithmetic);
  const DType dtype = in.output().dtype;
  const bool saturate = in.attributes.flag("saturate");
  in.output().elements = with_math(dtype, {}, [&]<class Target>(const Target&) {
    return combine_with_scales(
        in, [&](const Bounded& x, const Bounded& scale, const Bounded& zero_point) {
          const Bounded quotient =
              math.intermediate(math.divide(math.intermediate(x), math.intermediate(scale)));
          if constexpr (std::is_same_v<Target, RealMath>) {
            return cast_real(math.add(quotient, zero_point), dtype, saturate);
          } else {
            return saturated<decltype(Target::Number::value)>(quotient, zero_point, dtype,
                                                              in.reading());
          }
        });
  });
}

void draw_dequantize(Draw& draw) {
  const Dims scale = draw_scaled(draw, DType::float32, kScaleDTypes | kPowers);
  const bool scale_is_no_output_type = kPowers.contains(draw.input_at(1).tensor.dtype());
  if (!draw.choices().chance("zero_point omitted", 30)) draw_zero_point(draw, draw.dtype(), scale);
  if (draw.choices().chance("output_dtype given", 15) || scale_is_no_output_type)
    draw.set("output_dtype", onnx_code(draw_dtype(draw.choices(), "output_dtype", kScaleDTypes)));
}

std::vector<TensorType> infer_dequantize(const Inference& in) {
  check_granularity(in);
  const DType usual = kPowers.contains(in[1].dtype) ? DType::float32 : in[1].dtype;
  return {{optional_dtype(in.attributes, "output_dtype", usual, kScaleDTypes), in[0].shape}};
}

void evaluate_dequantize(const Evaluation& in) {
  const RealMath math(in.output().dtype, in.arithmetic);
  in.output().elements = combine_with_scales(
      in, [&](const Bounded& x, const Bounded& scale, const Bounded& zero_point) {
        const Bounded steps = math.intermediate(math.subtract(x, zero_point));
        return math.store(math.multiply(steps, math.intermediate(scale)));
      });
}

std::vector<Breach> granularity_breaches() {
  return {breach::attribute("block_size", -2, "must be at least 0"),
          breach::attribute("output_dtype", 7, "int64"),
          breach::rank(2, 7, "zero_point must have shape"),
          breach::longer(1, 0, "scale must have shape").when([](Arguments& call) {
            return call.input(2) == nullptr;
          })};
}

std::optional<InputAxes> axis_beside_scales(const Inference& in, const Dims& result, int64_t axis) {
  if (in[1].shape.element_count() == 1) return InputAxes{{0, axis}};
  const bool is_scaled = axis == normalize_axis(in.attributes.integer("axis"), std::ssize(result));
  if (in.attributes.integer("block_size") == 0)
    return is_scaled ? InputAxes{{0, axis}, {1, 0}, {2, 0}} : InputAxes{{0, axis}};
  return is_scaled ? std::nullopt : std::optional(InputAxes{{0, axis}, {1, axis}, {2, axis}});
}

Strings granularity_paths(const Inference& in) {
  if (in.attributes.has("block_size") && in.attributes.integer("block_size") > 0) return {};
  return is_one_number(in[1].shape) ? Strings{} : Strings{"a scale for each slice"};
}

}  // namespace

Operator quantize_linear() {
  constexpr DTypeSet kSources = kScaleDTypes | DTypeSet{DType::int32};
  return {.name = "QuantizeLinear",
          .dtypes = kSources,
          .operands = {{"x"},
                       parameter_operand("scale", kSources | kPowers),
                       omissible(parameter_operand("zero_point", kQuantized))},
          .attributes = {integer_spec("axis", 1), integer_spec("block_size", 0),
                         integer_spec("output_dtype", 0), integer_spec("precision", 0),
                         flag_spec("saturate", true)},
          .draw = draw_quantize,
          .infer = infer_quantize,
          .evaluate = evaluate_quantize,
          .special_paths = granularity_paths,
          .breaches = granularity_breaches(),
          .independence = axis_beside_scales};
}

Operator dequantize_linear() {
  return {.name = "DequantizeLinear",
          .dtypes = kQuantized | DTypeSet{DType::int32},
          .operands = {{"x"},
                       parameter_operand("scale", kScaleDTypes | kPowers),
                       omissible({"zero_point"})},
          .attributes = {integer_spec("axis", 1), integer_spec("block_size", 0),
                         integer_spec("output_dtype", 0)},
          .draw = draw_dequantize,
          .infer = infer_dequantize,
          .evaluate = evaluate_dequantize,
          .special_paths = granularity_paths,
          .breaches = granularity_breaches(),
          .independence = axis_beside_scales};
}

}  // namespace tensorvet::ops
