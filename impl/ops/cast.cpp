#include <cmath>

#include "ops/draw_values.hpp"
#include "ops/elementwise.hpp"

namespace tensorvet::ops {
namespace {

// Rounding to nearest, either directly or by way of float32, as most 16-bit conversions go.
Bounded to_real(const Bounded& x, const FloatFormat& format) {
  if (!std::isfinite(x.value)) return x;
  const auto through_float32 = [&](double v) {
    return format.round(format == kFloat64 ? v : kFloat32.round(v));
  };
  const double from = x.radius == 0 ? x.value : x.value - x.radius;
  const double to = x.radius == 0 ? x.value : x.value + x.radius;
  const double low = std::min(format.round(from), through_float32(from));
  const double high = std::max(format.round(to), through_float32(to));
  if (low == high) return {low, 0, x.certainty, x.sign_of_zero};
  if (std::isinf(low) || std::isinf(high)) return Bounded::undetermined(x.value);
  return {low + (high - low) / 2, high / 2 - low / 2, x.certainty};
}

template <class T>
Bounded to_real(Whole<T> x, const FloatFormat& format) {
  const auto value = static_cast<double>(x.value);
  // Past 2^53 the double is itself rounded, and may sit on a tie that the integer misses.
  const double radius = std::abs(value) >= 0x1p53 && format != kFloat64 ? kFloat64.ulp(value) : 0;
  return to_real(Bounded{value, radius, x.certainty, Certainty::specified}, format);
}

// Toward zero. ONNX leaves NaN and values out of range undefined; the convention is to saturate.
template <class T>
Whole<T> to_whole(const Bounded& x, DType dtype) {
  if (dtype == DType::boolean) {
    return {x.value != 0, x.straddles_zero() ? Certainty::undetermined : x.certainty};
  }
  const Certainty out_of_range = loosest(x.certainty, Certainty::conventional);
  if (std::isnan(x.value)) return {0, out_of_range};
  const double whole = std::trunc(x.value);
  if (std::trunc(x.value - x.radius) != std::trunc(x.value + x.radius)) {
    return {0, Certainty::undetermined};
  }
  if (whole < static_cast<double>(lowest_integer(dtype))) {
    return {static_cast<T>(lowest_integer(dtype)), out_of_range};
  }
  if (whole >= static_cast<double>(highest_integer(dtype)) + 1) {
    return {static_cast<T>(highest_integer(dtype)), out_of_range};
  }
  return {static_cast<T>(whole), x.certainty};
}

// Here ONNX does specify what is out of range: the high bits are discarded.
template <class T, class From>
Whole<T> to_whole(Whole<From> x, DType dtype) {
  if (dtype == DType::boolean) return {x.value != 0, x.certainty};
  return {WholeMath<T>(dtype).narrowed(x.value), x.certainty};
}

DType cast_target(const Attributes& attributes) {
  const int64_t code = attributes.integer("to");
  const auto dtype = dtype_of_onnx_code(code);
  if (!dtype) fail("attribute to must be the ONNX number of a supported dtype, not {}", code);
  return *dtype;
}

void draw_cast(Draw& draw) {
  draw_unary(draw);
  draw.set("to", onnx_code(draw_dtype(draw.choices(), "to", kAllDTypes)));
}

std::vector<TensorType> infer_cast(const Inference& in) {
  return {{cast_target(in.attributes), in[0].shape}};
}

void evaluate_cast(const Evaluation& in) {
  const DType target = in.output().dtype;
  const auto convert = [&]<class Math>(const Math& math, const auto& x) {
    if constexpr (std::is_same_v<Math, RealMath>) {
      return math.store(to_real(x, float_format(target)));
    } else {
      return to_whole<decltype(Math::Number::value)>(x, target);
    }
  };
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class From>(const From& from) {
    return with_math(target, in.arithmetic, [&]<class To>(const To& to) {
      std::vector<typename To::Number> result;
      for (const auto& x : in[0].as<typename From::Number>()) {
        result.push_back(convert(to, from.load(x)));
      }
      return result;
    });
  });
}

}  // namespace

Operator cast() {
  return {.name = "Cast",
          .dtypes = kAllDTypes,
          .operands = {{"x"}},
          // The last two concern only 8-bit floats.
          .attributes = {{"to", AttributeType::integer},
                         {"saturate", AttributeType::integer, 1},
                         {"round_mode", AttributeType::string, "up"}},
          .elementwise = true,
          .draw = draw_cast,
          .infer = infer_cast,
          .evaluate = evaluate_cast,
          .special_paths = [](const Inference& in) {
            return is_float(cast_target(in.attributes)) ? Strings{}
                                                        : Strings{"a target that is no float"};
          }};
}

}  // namespace tensorvet::ops
