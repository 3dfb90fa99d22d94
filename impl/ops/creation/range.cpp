#include <algorithm>
#include <cmath>

#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

void draw_range(Draw& draw) {
  Choices& choices = draw.choices();
  const DType dtype = draw.dtype();
  const int64_t count = std::min<int64_t>(draw.extent(), size_of(dtype) == 2 ? 4097 : INT64_MAX);
  const bool falls_short = choices.chance("limit between steps", 50);
  const Tensor start =
      draw.tensor(dtype, {}, is_float(dtype) ? Values::moderate : Values::any).tensor;
  draw.inputs.clear();
  if (!is_float(dtype) && choices.chance("edge value", 30))
    start.assign(std::array{draw_edge(choices, dtype)});
  if (is_float(dtype)) {
    const double first = start.reals().front();
    const double delta = choices.pick("delta", std::array{1.0, -1.0, 2.0, 0.5, 0.1, -0.3});
    const bool is_short = dtype == DType::float16;
    if (size_of(dtype) == 2 && choices.chance("stash_type", 25))
      draw.attributes.set("stash_type", onnx_code(DType::float64));
    const double scale =
        std::array{1.0, -1.0, is_short ? 2.0 : 0x1p100,
                   is_short              ? 0x1p-18
                   : size_of(dtype) == 2 ? 0x1p-128
                                         : 0x1p-130}[choices.weighted("scale", {7, 1, 1, 1})];
    for (const double each :
         {first, first + delta * (static_cast<double>(count) - (falls_short ? 0.5 : 0)), delta}) {
      draw.reals(dtype, {}, {each * scale});
    }
    return;
  }
  const int64_t delta = choices.pick("delta", std::array{1, -1, 2, -3, 7});
  const int64_t distance = delta * count - (falls_short ? delta / 2 + (count == 0 ? delta : 0) : 0);
  const auto highest = static_cast<int64_t>(highest_integer(dtype));
  const int64_t first =
      std::clamp(start.integers().front(), lowest_integer(dtype) - std::min<int64_t>(distance, 0),
                 highest - std::max<int64_t>(distance, 0));
  for (const int64_t each : {first, first + distance, delta}) draw.integers(dtype, {}, {each});
}

// With the difference and the quotient rounded to these formats.
double real_steps(double start, double limit, double delta, const FloatFormat& difference,
                  const FloatFormat& quotient) {
  return std::max(std::ceil(quotient.round(difference.round(limit - start) / delta)), 0.0);
}

int64_t range_length(const ReferenceTensor& start, const ReferenceTensor& limit,
                     const ReferenceTensor& delta) {
  const auto real = [](const ReferenceTensor& x) { return x.reals().front().value; };
  if (real(delta) == 0) fail("delta must not be 0");
  double steps = real_steps(real(start), real(limit), real(delta), kFloat64, kFloat64);
  if (!is_float(start.dtype)) {
    const int64_t step = delta.integers().front();
    const __int128_t distance = __int128_t{limit.integers().front()} - start.integers().front();
    const __int128_t rounded_up = (distance + step - (step > 0 ? 1 : -1)) / step;
    steps = std::max(static_cast<double>(rounded_up), 0.0);
  }
  if (!(steps <= kMaxEvaluatedElements))
    fail("{} steps are above the limit of {}", steps, with_commas(kMaxEvaluatedElements));
  return static_cast<int64_t>(steps);
}

// ONNX's own functions give it vectors of one.
std::vector<TensorType> infer_range(const Inference& in) {
  for (size_t i = 0; i < in.inputs.size(); ++i) {
    if (!in[i].shape.admits({1}))
      require_shape(in.op->operands[i].name, in[i].shape, Shape(Dims{}));
  }
  const bool is_known = in[0].contents && in[1].contents && in[2].contents;
  return {{in[0].dtype,
           Shape({is_known ? range_length(*in[0].contents, *in[1].contents, *in[2].contents)
                           : Shape::kUnknown})}};
}

void evaluate_range(const Evaluation& in) {
  ReferenceTensor& y = in.output();
  if (!is_float(y.dtype)) {
    std::vector<Signed> elements(y.dims[0], in[0].as<Signed>().front());
    for (size_t i = 1; i < elements.size(); ++i)
      elements[i].value = elements[i - 1].value + in[2].as<Signed>().front().value;
    y.elements = std::move(elements);
    return;
  }
  Arithmetic arithmetic = in.arithmetic;
  arithmetic.accumulate = dtype_attribute(in.attributes, "stash_type", kFloats);
  const RealMath math(y.dtype, arithmetic);
  const Bounded start = in.loaded(0).front();
  const Bounded delta = in.loaded(2).front();
  const double limit = in.loaded(1).front().value;
  const auto length = [&](const FloatFormat& quotient) {
    const double steps = real_steps(start.value, limit, delta.value, math.working(), quotient);
    return steps <= kMaxEvaluatedElements ? static_cast<int64_t>(steps) : y.dims[0];
  };
  if (length(math.working()) != y.dims[0] || length(kFloat64) != y.dims[0])
    y.shape_certainty = Certainty::conventional;
  y.dims[0] = in.reading().pick({y.dims[0], length(math.working()), length(kFloat64)});
  // The text multiplies, and ONNX's own function adds delta again and again.
  RealMath::Sum running(math);
  running.add(start);
  std::vector<Bounded> elements(y.dims[0]);
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = math.store(
        either(math.add(start, math.multiply({static_cast<double>(i)}, delta)), running.total()));
    running.add(delta);
  }
  y.elements = std::move(elements);
}

}  // namespace

Operator range() {
  const auto scalar = [](std::string_view name) {
    return Operand{.name = name, .is_measured = true};
  };
  return {.name = "Range",
          .dtypes = kFloats | DTypeSet{DType::int16, DType::int32, DType::int64},
          .operands = {scalar("start"), scalar("limit"), scalar("delta")},
          .attributes = {integer_spec("stash_type", 1)},
          .draw = draw_range,
          .infer = infer_range,
          .evaluate = evaluate_range,
          .breaches = {breach::first_element(2, 0, "delta must not be")},
          .later_dtypes = {DType::float16, DType::bfloat16}};
}

}  // namespace tensorvet::ops
