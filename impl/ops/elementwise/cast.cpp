#include "ops/elementwise/cast.hpp"

#include <cmath>

#include "ops/core/backward.hpp"
#include "ops/draw/values.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace tensorvet {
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

}  // namespace

Bounded cast_real(Bounded x, DType dtype, bool saturate) {
  const FloatFormat format = float_format(dtype);
  if (!kFloat8s.contains(dtype)) return to_real(x, format);
  if (saturate && std::abs(x.value) + x.radius > format.largest()) {
    // Only the part of the interval that lies within the range is left.
    const double nearest = std::min(std::abs(x.value) - x.radius, format.largest());
    x.radius = (format.largest() - nearest) / 2;
    x.value = std::copysign(format.largest() - x.radius, x.value);
  }
  x = to_real(x, format);
  if (std::isinf(x.value) && !format.has_infinity) x.value = NAN;
  return x;
}

namespace ops {
namespace {

Bounded before_cast(const Bounded& x, DType /*dtype*/) { return x; }

template <class T>
Bounded before_cast(Whole<T> x, DType dtype) {
  const auto value = static_cast<double>(x.value);
  // Past 2^53 the double is itself rounded, and may sit on a tie that the integer misses.
  const double radius =
      std::abs(value) >= 0x1p53 && dtype != DType::float64 ? kFloat64.ulp(value) : 0;
  return {value, radius, x.certainty, Certainty::specified};
}

// Toward zero. ONNX leaves NaN and values out of range undefined. Machines saturate, wrap, or give
// one of a few fixed patterns, at this width or at a wider one that is then cut.
template <class T>
Whole<T> to_whole(const Bounded& x, DType dtype, Reading reading) {
  if (dtype == DType::boolean) {
    return {x.value != 0, x.straddles_zero() ? Certainty::undetermined : x.certainty};
  }
  const double whole = std::trunc(x.value);
  const double low = std::trunc(x.value - x.radius);
  const double high = std::trunc(x.value + x.radius);
  const uint64_t highest = highest_integer(dtype);
  if (low >= static_cast<double>(lowest_integer(dtype)) && high < static_cast<double>(highest) + 1)
    return Whole<T>::within(whole, low, high, x.certainty);
  if (!std::isnan(whole) && low != high) return {0, Certainty::undetermined};
  const uint64_t nearest = std::isnan(whole) ? 0 : whole < 0 ? lowest_integer(dtype) : highest;
  const uint64_t wrapped = std::abs(whole) < 0x1p126 ? static_cast<__int128_t>(whole) : 0;
  const uint64_t top_bit = uint64_t{1} << (8 * size_of(dtype) - 1);
  const auto bits = reading.pick<uint64_t>({nearest, wrapped, top_bit, 0, highest, UINT64_MAX});
  return {WholeMath<T>(dtype).narrowed(bits), loosest(x.certainty, Certainty::conventional)};
}

// Here ONNX does specify what is out of range: the high bits are discarded.
template <class T, class From>
Whole<T> to_whole(Whole<From> x, DType dtype, Reading /*reading*/) {
  if (dtype == DType::boolean) return {x.value != 0, x.certainty};
  return {WholeMath<T>(dtype).narrowed(x.value), x.certainty};
}

DType cast_target(const Attributes& attributes) {
  return dtype_attribute(attributes, "to", kAllDTypes);
}

void draw_cast(Draw& draw) {
  draw_unary(draw);
  const DType target =
      draw_dtype(draw.choices(), "to", draw.style().needs_gradient ? kFloats : kAllDTypes);
  draw.set("to", onnx_code(target));
  if (!kFloat8s.contains(target)) return;
  draw.flag("saturate", true);
}

std::vector<TensorType> infer_cast(const Inference& in) {
  return {{cast_target(in.attributes), in[0].shape}};
}

void evaluate_cast(const Evaluation& in) {
  const DType target = in.output().dtype;
  const bool saturate = in.attributes.flag("saturate");
  const bool may_be_skipped = in.arithmetic.regrouped && kFloats.contains(target);
  const auto convert = [&]<class Math>(const Math& math, const auto& x) {
    if constexpr (std::is_same_v<Math, RealMath>) {
      const Bounded real = before_cast(x, target);
      const Bounded cast = math.store(cast_real(real, target, saturate));
      return may_be_skipped && (real.radius > 0 || cast.value != real.value) ? either(real, cast)
                                                                             : cast;
    } else {
      return to_whole<decltype(Math::Number::value)>(x, target, in.reading());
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
  return {
      .name = "Cast",
      .dtypes = kAllDTypes,
      .operands = {{"x"}},
      // round_mode concerns only float8_e8m0, which is out of scope.
      .attributes = {{"to", AttributeType::integer},
                     flag_spec("saturate", true),
                     {"round_mode", AttributeType::string, "up", {"up", "down", "nearest"}}},
      .elementwise = true,
      .draw = draw_cast,
      .infer = infer_cast,
      .evaluate = evaluate_cast,
      .special_paths =
          [](const Inference& in) {
            if (kFloat8s.contains(cast_target(in.attributes)))
              return Strings{"an 8-bit float target"};
            return is_float(cast_target(in.attributes)) ? Strings{}
                                                        : Strings{"a target that is no float"};
          },
      .gradient = [](Backward& g) { g.give(0, g.head()); },
      .breaches = {breach::missing_attribute("to"), breach::attribute("to", 8, "string"),
                   breach::attribute("to", 14, "complex64"), breach::attribute("to", 22, "int4")},
      .moves = Moves::converting};
}

}  // namespace ops
}  // namespace tensorvet
