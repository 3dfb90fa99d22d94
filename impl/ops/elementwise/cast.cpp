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
  if (!kNarrowFloats.contains(dtype)) return to_real(x, format);
  if (!format.has_nan() && std::isnan(x.value)) return Bounded::undetermined(0);
  saturate = saturate || !format.has_nan();
  if (saturate && std::abs(x.value) + x.radius > format.largest()) {
    // Only the part of the interval that lies within the range is left.
    const double nearest = std::min(std::abs(x.value) - x.radius, format.largest());
    x.radius = (format.largest() - nearest) / 2;
    x.value = std::copysign(format.largest() - x.radius, x.value);
  }
  x = to_real(x, format);
  if (std::isinf(x.value) && !format.has_infinity()) x.value = NAN;
  if (x.value == 0 && format.specials == FloatFormat::Specials::one_zero) x.value = 0;
  return x;
}

namespace ops {
namespace {

// To float8_e8m0fnu. ONNX leaves negative numbers open, and contradicts itself on a saturated zero.
Bounded to_power_of_two(const Bounded& x, std::string_view mode, bool saturate) {
  if (std::isnan(x.value)) return x;
  const FloatFormat format = float_format(DType::float8_e8m0fnu);
  const auto power = [&](double v) {
    const double inside = std::clamp(v, format.smallest_normal(), format.largest());
    const double below = format.ulp(inside);
    const bool rises = mode == "up" ? inside > below : mode == "nearest" && inside >= 1.5 * below;
    return rises ? 2 * below : below;
  };
  const bool is_outside =
      x.value - x.radius < format.smallest_normal() || x.value + x.radius > format.largest();
  const double low = power(std::min(x.value - x.radius, kFloat32.round(x.value)));
  const double high = power(std::max(x.value + x.radius, kFloat32.round(x.value)));
  if (std::signbit(x.value) || (is_outside && !saturate && x.radius > 0))
    return Bounded::undetermined(low);
  if (is_outside && !saturate) return {NAN, 0, x.certainty};
  return {low, high - low, x.certainty};
}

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
  const uint64_t top_bit = uint64_t{1} << (row_of(dtype).bits - 1);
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

DType draw_target(Draw& draw) {
  const DType target = draw.any_dtype("to", draw.style().needs_gradient ? kFloats : kAllDTypes);
  if (kNarrowFloats.contains(target) && size_of(target) * 8 == row_of(target).bits)
    draw.flag("saturate", true);
  if (target == DType::float8_e8m0fnu) draw.word("round_mode", {"up", "down", "nearest"});
  return target;
}

std::vector<AttributeSpec> rounding_attributes(std::vector<AttributeSpec> others = {}) {
  others.insert(others.end(),
                {flag_spec("saturate", true), word_spec("round_mode", {"up", "down", "nearest"})});
  return others;
}

void draw_cast(Draw& draw) {
  draw_unary(draw);
  draw.set("to", onnx_code(draw_target(draw)));
}

void draw_cast_like(Draw& draw) {
  draw_unary(draw);
  const DType target = draw_target(draw);
  draw.tensor(target, draw.choices().chance("like a vector", 50) ? Dims{1} : Dims{});
}

std::vector<TensorType> infer_cast(const Inference& in) {
  return {{cast_target(in.attributes), in[0].shape}};
}

void evaluate_cast(const Evaluation& in) {
  const DType target = in.output().dtype;
  const bool saturate = in.attributes.flag("saturate");
  const auto& mode = in.attributes.get<std::string>("round_mode");
  const bool may_be_skipped = in.arithmetic.regrouped && kFloats.contains(target);
  const auto convert = [&]<class Math>(const Math& math, const auto& x) {
    if constexpr (std::is_same_v<Math, RealMath>) {
      const Bounded real = before_cast(x, target);
      if (target == DType::float8_e8m0fnu) return to_power_of_two(real, mode, saturate);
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
  return {.name = "Cast",
          .dtypes = kAllDTypes,
          .operands = {{"x"}},
          .attributes = rounding_attributes({integer_spec("to")}),
          .elementwise = true,
          .draw = draw_cast,
          .infer = infer_cast,
          .evaluate = evaluate_cast,
          .special_paths =
              [](const Inference& in) {
                if (row_of(cast_target(in.attributes)).bits < 8) return Strings{"a packed target"};
                if (kNarrowFloats.contains(cast_target(in.attributes)))
                  return Strings{"an 8-bit float target"};
                return is_float(cast_target(in.attributes)) ? Strings{}
                                                            : Strings{"a target that is no float"};
              },
          .gradient = [](Backward& g) { g.give(0, g.head()); },
          .breaches = {breach::missing_attribute("to"), breach::attribute("to", 8, "string"),
                       breach::attribute("to", 14, "complex64")},
          .moves = Moves::converting};
}

Operator cast_like() {
  return {.name = "CastLike",
          .dtypes = kAllDTypes,
          .operands = {{"x"}, index_operand("target_type", kAllDTypes)},
          .attributes = rounding_attributes(),
          .draw = draw_cast_like,
          .infer = [](const Inference& in) -> std::vector<TensorType> {
            return {{in[1].dtype, in[0].shape}};
          },
          .evaluate = evaluate_cast,
          .gradient = [](Backward& g) { g.give(0, g.head()); },
          .moves = Moves::converting,
          .independence = [](const Inference&, const Dims&,
                             int64_t axis) { return std::optional(InputAxes{{0, axis}}); }};
}

}  // namespace ops
}  // namespace tensorvet
