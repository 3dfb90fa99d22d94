#include "ops/quantization/products.hpp"

#include <cmath>

#include "ops/window/window.hpp"

namespace tensorvet {

Term per_row_or_column(Term parameter, bool is_left) {
  if (!parameter || parameter.size() == 1 || !is_left || parameter.rank() != 1) return parameter;
  if (kNarrowFloats.contains(parameter.dtype()))
    fail("8-bit floats have no zero point for each row");
  return parameter.unsqueezed({1});
}

Term less_zero_point(Term x, Term zero_point, DType dtype) {
  if (!zero_point) return x.as(dtype);
  if (zero_point.dtype() != x.dtype())
    fail("a zero point must share its operand's {}, not be {}", name_of(x.dtype()),
         name_of(zero_point.dtype()));
  require_shape("an operand less its zero point",
                broadcast(Shape(x.dims()), Shape(zero_point.dims())), Shape(x.dims()));
  if (is_float(x.dtype())) return x.as(dtype) - zero_point.as(dtype);
  return (x.as(DType::int32) - zero_point.as(DType::int32)).as(dtype);
}

std::pair<Dims, Dims> draw_matrix_shapes(Draw& draw) {
  const Dims a = draw.shape(2, 4);
  Dims b{a.back(), draw.extent()};
  if (draw.choices().chance("batched", 25)) b.insert(b.begin(), a.begin(), a.end() - 2);
  return {a, b};
}

void draw_quantized(Draw& draw, DType dtype, const Dims& dims) {
  if (is_float(dtype) || draw.is_large() || draw.choices().chance("any fill", 40)) {
    draw.tensor(dtype, dims, is_float(dtype) ? Values::small : Values::any);
    return;
  }
  draw.indices(dtype, dims, static_cast<int64_t>(truncate_bits(dtype, UINT64_MAX)) + 1);
  draw.input_at(-1).any_values = true;
}

void draw_scale(Draw& draw, DType dtype, const Dims& dims) {
  const double most = draw.choices().pick("scale", std::array{0.0625, 1.0, 0.01});
  draw.spread(dtype, dims, most, most / 8, 63);
}

Dims draw_granularity(Draw& draw, int64_t count) {
  return draw.choices().chance("one for each channel", 35) ? Dims{count} : Dims{};
}

// Of a tensor of zeros, ONNX's function gives a scale of 0 and its evaluator 1.
std::pair<Term, Term> dynamic_range_of(Term x) {
  const Term all = x.reshaped({x.size()}).padded(0, 0, 1);
  const Term low = all.then("ReduceMin", {}, {{"keepdims", 0}});
  const Term high = all.then("ReduceMax", {}, {{"keepdims", 0}});
  const Term scale =
      pick(is_equal(low, high), x.owner().number(1, x.dtype(), 1), (high - low) / 255);
  return {scale, (-low / scale).then("Round").then("Clip", {like(x, 0), like(x, 255)})};
}

namespace ops {
namespace {

constexpr DTypeSet kRealScales{DType::float32, DType::float16, DType::bfloat16};
constexpr DTypeSet kQuantizedFactors =
    kBytes | DTypeSet{DType::float8_e4m3fn, DType::float8_e5m2, DType::float8_e4m3fnuz,
                      DType::float8_e5m2fnuz};

// A double holds every sum of products of bytes, and its product is the fast one.
Term exact_integers(Term sums) { return sums.then("Round").as(DType::int32); }

std::vector<TensorType> infer_int32(const Inference& in) {
  return types_of_body(in, {DType::int32});
}

std::vector<TensorType> infer_requantized(const Inference& in) {
  return types_of_body(in, {in[7].dtype});
}

void draw_matmul_integer(Draw& draw) {
  const auto [a, b] = draw_matrix_shapes(draw);
  const DType right = draw.any_dtype("dtype of b", kBytes);
  draw_quantized(draw, draw.dtype(), a);
  draw_quantized(draw, right, b);
  if (draw.gives("a_zero_point given", 70))
    draw_quantized(draw, draw.dtype(),
                   a.size() == 2 && draw.choices().chance("by rows", 20) ? Dims{a[0]} : Dims{});
  if (draw.gives("b_zero_point given", 70))
    draw_quantized(draw, right, b.size() == 2 ? draw_granularity(draw, b[1]) : Dims{});
}

Term product_less_zero_points(Term a, Term a_zero, Term b, Term b_zero, DType dtype) {
  return matrix_product(less_zero_point(a, per_row_or_column(a_zero, true), dtype),
                        less_zero_point(b, per_row_or_column(b_zero, false), dtype));
}

// One for each filter, as it broadcasts against a tensor of this rank whose filters come first.
Term per_filter(Term parameter, int64_t rank) {
  if (!parameter) return parameter;
  Dims dims(rank, 1);
  dims[0] = parameter.size();
  return parameter.reshaped(dims);
}

Term convolution_less_zero_points(const Call& in, Term x_zero, Term w, Term w_zero, DType dtype) {
  require_min_rank("w", Shape(w.dims()), 3);
  return less_zero_point(in[0], x_zero ? x_zero.reshaped({}) : x_zero, dtype)
      .then("Conv", {less_zero_point(w, per_filter(w_zero, w.rank()), dtype)}, in.attributes);
}

void draw_conv_integer(Draw& draw) {
  const auto [x, w] = draw_convolution_shapes(draw);
  const DType weights = draw.any_dtype("dtype of w", kBytes);
  draw_quantized(draw, draw.dtype(), x);
  draw_quantized(draw, weights, w);
  if (draw.gives("x_zero_point given", 70)) draw_quantized(draw, draw.dtype(), {});
  if (draw.gives("w_zero_point given", 70))
    draw_quantized(draw, weights, draw_granularity(draw, w[0]));
}

// A factor with its scale and its zero point. Gives the largest scale.
double draw_scaled_factor(Draw& draw, DType dtype, const Dims& dims, DType real,
                          const Dims& granularity) {
  draw_quantized(draw, dtype, dims);
  draw_scale(draw, real, granularity);
  const Reals scales = draw.input_at(-1).tensor.reals();
  if (is_float(dtype)) {
    draw.reals(dtype, granularity, Reals(element_count(granularity)));
  } else {
    draw_quantized(draw, dtype, granularity);
  }
  return scales.empty() ? 1 : std::ranges::max(scales);
}

// So that a sum of so many products fills some of the result's range, or overfills it.
void draw_requantization(Draw& draw, DType real, double unit, int64_t terms) {
  const double steps =
      is_float(draw.dtype()) ? 1 : draw.choices().pick("steps", std::array{100.0, 16.0, 400.0});
  draw.reals(real, {}, {unit * steps * std::sqrt(static_cast<double>(terms + 1))});
  const DType result = draw.own_dtype("dtype of y", draw.dtype(),
                                      is_float(draw.dtype()) ? kQuantizedFactors - kBytes : kBytes);
  is_float(result) ? draw.reals(result, {}, {0}) : draw_quantized(draw, result, {});
}

void draw_qlinear_matmul(Draw& draw) {
  const auto [a, b] = draw_matrix_shapes(draw);
  const DType real = draw.own_dtype("scale dtype", DType::float32, kRealScales);
  double unit = draw_scaled_factor(draw, draw.dtype(), a, real, {});
  const DType right = is_float(draw.dtype()) ? draw.dtype() : draw.any_dtype("dtype of b", kBytes);
  unit *= draw_scaled_factor(draw, right, b, real,
                             b.size() == 2 ? draw_granularity(draw, b[1]) : Dims{});
  draw_requantization(draw, real, unit, a.back());
}

void draw_qlinear_conv(Draw& draw) {
  const auto [x, w] = draw_convolution_shapes(draw);
  double unit = draw_scaled_factor(draw, draw.dtype(), x, DType::float32, {});
  const DType weights = draw.any_dtype("dtype of w", kBytes);
  unit *= draw_scaled_factor(draw, weights, w, DType::float32, draw_granularity(draw, w[0]));
  draw_requantization(draw, DType::float32, unit, element_count(std::span(w).subspan(1)));
  if (draw.gives("bias given", 60)) draw.indices(DType::int32, {w[0]}, 5000);
}

// The sums are in float32, which admits a runtime that dequantizes first.
std::vector<Term> requantized(const Call& in, Term sums, Term first_scale, Term second_scale) {
  const Term multiplier = first_scale * second_scale / in[6].reshaped({});
  return {(sums * multiplier.widened()).then("QuantizeLinear", {like(sums, 1), in[7]})};
}

std::vector<Operand> requantized_operands(std::string_view first, std::string_view second,
                                          DTypeSet reals, DTypeSet factors) {
  const bool is_conv = first == "x";
  return {{first},
          parameter_operand(is_conv ? "x_scale" : "a_scale", reals),
          {is_conv ? "x_zero_point" : "a_zero_point"},
          parameter_operand(second, factors),
          parameter_operand(is_conv ? "w_scale" : "b_scale", reals),
          parameter_operand(is_conv ? "w_zero_point" : "b_zero_point", factors),
          parameter_operand("y_scale", reals),
          parameter_operand("y_zero_point", factors)};
}

}  // namespace

Operator matmul_integer() {
  return composed({.name = "MatMulInteger",
                   .dtypes = kBytes,
                   .operands = {{"a"},
                                parameter_operand("b", kBytes),
                                omissible({"a_zero_point"}),
                                omissible(parameter_operand("b_zero_point", kBytes))},
                   .draw = draw_matmul_integer,
                   .infer = infer_int32,
                   .breaches = {breach::longer(0, -1, "inner extents")}},
                  [](Call& in) -> std::vector<Term> {
                    return {exact_integers(
                        product_less_zero_points(in[0], in[2], in[1], in[3], DType::float64))};
                  });
}

Operator conv_integer() {
  return composed({.name = "ConvInteger",
                   .dtypes = kBytes,
                   .operands = {{"x"},
                                parameter_operand("w", kBytes),
                                omissible({"x_zero_point"}),
                                omissible(parameter_operand("w_zero_point", kBytes))},
                   .attributes = window_attributes({integer_spec("group", 1)}),
                   .draw = draw_conv_integer,
                   .infer = infer_int32,
                   .derive_attributes = derive_window_attributes,
                   .special_paths = window_paths,
                   .breaches = {breach::longer(0, 1, "channels")}},
                  [](Call& in) -> std::vector<Term> {
                    return {exact_integers(
                        convolution_less_zero_points(in, in[2], in[1], in[3], DType::float64))};
                  });
}

Operator qlinear_matmul() {
  return composed({.name = "QLinearMatMul",
                   .dtypes = kQuantizedFactors,
                   .operands = requantized_operands("a", "b", kRealScales, kQuantizedFactors),
                   .draw = draw_qlinear_matmul,
                   .infer = infer_requantized,
                   .breaches = {breach::longer(0, -1, "inner extents")}},
                  [](Call& in) {
                    return requantized(
                        in, product_less_zero_points(in[0], in[2], in[3], in[5], DType::float32),
                        per_row_or_column(in[1], true), per_row_or_column(in[4], false));
                  });
}

Operator qlinear_conv() {
  std::vector<Operand> operands = requantized_operands("x", "w", {DType::float32}, kBytes);
  operands.push_back(omissible(parameter_operand("b", {DType::int32})));
  return composed(
      {.name = "QLinearConv",
       .dtypes = kBytes,
       .operands = std::move(operands),
       .attributes = window_attributes({integer_spec("group", 1)}),
       .draw = draw_qlinear_conv,
       .infer = infer_requantized,
       .special_paths = window_paths,
       .breaches = {breach::longer(0, 1, "channels"), breach::longer(8, 0, "b must have shape")}},
      [](Call& in) {
        Term sums = convolution_less_zero_points(in, in[2], in[3], in[5], DType::float32);
        const int64_t rank = sums.rank() - 1;
        if (in.has(8)) sums = sums + per_filter(in.shaped(8, {sums.extent(1)}), rank).widened();
        return requantized(in, sums, in[1].reshaped({}), per_filter(in[4], rank));
      });
}

Operator dynamic_quantize_linear() {
  return composed(
      {.name = "DynamicQuantizeLinear",
       .dtypes = {DType::float32},
       .operands = {{"x"}},
       .draw =
           [](Draw& draw) {
             draw.data(draw.shape());
             draw.outputs = 3;
           },
       .infer = [](const Inference& in) -> std::vector<TensorType> {
         const Shape scalar(Dims{});
         return {{DType::uint8, in[0].shape}, {DType::float32, scalar}, {DType::uint8, scalar}};
       }},
      [](Call& in) -> std::vector<Term> {
        const auto [scale, zero_point] = dynamic_range_of(in[0]);
        const Term zero = zero_point.as(DType::uint8);
        return {in[0].then("QuantizeLinear", {scale, zero}), scale, zero};
      });
}

}  // namespace ops
}  // namespace tensorvet
