#include <cmath>
#include <numbers>

#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

// Tables for signals. ONNX works them out in float32, and then casts them.

namespace tensorvet::ops {
namespace {

// Hamming's own. Opset 29 made them attributes, with other defaults.
constexpr float kOldAlpha = 25.0F / 46;
constexpr float kOldBeta = 21.0F / 46;
constexpr int64_t kOpsetOfCoefficients = 29;

DType dtype_of_table(const Attributes& attributes) {
  return dtype_attribute(attributes, "output_datatype", kNumbers);
}

void draw_table_dtype(Draw& draw) {
  const DTypeSet allowed = draw.choices().chance("any number", 15) ? kNumbers : kFloats;
  draw.set("output_datatype", onnx_code(draw.any_dtype("result dtype", allowed)), 1);
}

std::vector<TensorType> infer_table(const Inference& in) {
  return types_of_body(in, {dtype_of_table(in.attributes)});
}

void draw_cosine_window(Draw& draw) {
  draw.integers(draw.dtype(), {}, {draw.positive_extent()});
  draw.flag("periodic", true);
  draw_table_dtype(draw);
}

std::vector<Term> sum_of_cosines(Call& in, double constant, double first, double second) {
  const int64_t size = in.integers(0).front();
  if (size < 0) fail("size must not be negative, as {} is", size);
  require_a_modest_table(size, 1);
  const auto period = static_cast<double>(in.attributes.flag("periodic") ? size : size - 1);
  const double radius = 32 * kFloat32.unit_roundoff() * (std::abs(constant) + std::abs(first));
  std::vector<Bounded> values(size, Bounded::undetermined(1));
  for (int64_t i = 0; i < size && period > 0; ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / period;
    values[i] = {constant - first * std::cos(angle) + second * std::cos(2 * angle), radius};
  }
  return {in.g.reals({size}, values, DType::float32).as(dtype_of_table(in.attributes))};
}

Operator cosine_window(std::string_view name, Formula body) {
  return composed({.name = name,
                   .dtypes = kIndexDTypes,
                   .operands = {{.name = "size", .is_scalar = true, .is_measured = true}},
                   .attributes = {integer_spec("output_datatype", 1), flag_spec("periodic", true)},
                   .draw = draw_cosine_window,
                   .infer = infer_table,
                   .breaches = {breach::first_element(0, -3, "must not be negative")}},
                  body);
}

void draw_mel_weights(Draw& draw) {
  Choices& choices = draw.choices();
  const int64_t rate = choices.pick("sample_rate", std::array{8000, 16000, 44100});
  for (const int64_t each : {draw.few("bins", 40), 1 + draw.positive_extent(), rate})
    draw.integers(draw.dtype(), {}, {each});
  const DType real = draw.own_dtype("edge dtype", DType::float32, kFloats);
  draw.reals(real, {}, {choices.pick("lower edge", std::array{0.0, 20.0, 300.0})});
  draw.reals(real, {},
             {static_cast<double>(rate) * choices.pick("upper edge", std::array{0.5, 0.25, 0.4})});
  draw_table_dtype(draw);
}

// The corners of the triangles, as bins of the spectrum. Each is the floor of a rounded number.
std::vector<Signed> mel_corners(const Call& in, int64_t bins, int64_t length) {
  const double rate = in.reals(2).front();
  const double lower = in.reals(3).front();
  const double upper = in.reals(4).front();
  if (const bool is_valid = rate > 0 && lower >= 0 && lower <= upper && upper <= rate; !is_valid)
    fail("the edges must rise from 0 to sample_rate, not be {} and {} of {}", lower, upper, rate);
  const auto mel = [](double hertz) { return std::log1p(hertz / 700); };
  const double u = std::max(float_format(in[3].dtype()).unit_roundoff(), kFloat32.unit_roundoff());
  const double to_bins = static_cast<double>(length + 1) / rate;
  std::vector<Signed> corners;
  for (int64_t i = 0; i < bins + 2; ++i) {
    const double exponent = mel(lower) + (mel(upper) - mel(lower)) * static_cast<double>(i) /
                                             static_cast<double>(bins + 2);
    const double bin = 700 * std::expm1(exponent) * to_bins;
    const double radius = 8 * u * exponent * 700 * std::exp(exponent) * to_bins + 8 * u * bin;
    const bool is_close = std::floor(bin - radius) != std::floor(bin + radius);
    corners.push_back(
        {static_cast<int64_t>(bin), is_close ? Certainty::undetermined : Certainty::specified});
  }
  return corners;
}

std::vector<Term> mel_weights(Call& in) {
  const int64_t bins = in.integers(0).front();
  const int64_t length = in.integers(1).front();
  if (std::min(bins, length) < 0)
    fail("the counts must not be negative, as {} is", std::min(bins, length));
  const int64_t rows = length / 2 + 1;
  require_a_modest_table(rows, std::max<int64_t>(bins, 1));
  const std::vector<Signed> corners = mel_corners(in, bins, length);
  std::vector<Bounded> weights;
  for (int64_t i = 0; i < rows * bins; ++i) {
    const auto [low, peak, high] =
        std::tie(corners[i % bins], corners[i % bins + 1], corners[i % bins + 2]);
    const int64_t row = i / bins;
    const int64_t foot = row < peak.value ? low.value : high.value;
    const double weight =
        row == peak.value ? 1
        : foot == peak.value
            ? 0
            : std::max(static_cast<double>(row - foot) / static_cast<double>(peak.value - foot),
                       0.0);
    weights.push_back({weight, weight == 0 || weight == 1 ? 0 : kFloat32.ulp(weight),
                       loosest(low.certainty, peak.certainty, high.certainty)});
  }
  return {in.g.reals({rows, bins}, weights, DType::float32).as(dtype_of_table(in.attributes))};
}

}  // namespace

Operator hann_window() {
  return cosine_window("HannWindow", [](Call& in) { return sum_of_cosines(in, 0.5, 0.5, 0); });
}

Operator blackman_window() {
  return cosine_window("BlackmanWindow",
                       [](Call& in) { return sum_of_cosines(in, 0.42, 0.5, 0.08); });
}

Operator hamming_window() {
  Operator op = cosine_window("HammingWindow", [](Call& in) {
    return sum_of_cosines(in, in.attributes.real("alpha"), in.attributes.real("beta"), 0);
  });
  op.attributes.insert(op.attributes.end(), {real_spec("alpha", 0.54F), real_spec("beta", 0.46F)});
  op.draw = [](Draw& draw) {
    draw_cosine_window(draw);
    if (draw.takes_form("coefficients", kOpsetOfCoefficients)) {
      draw.real("alpha", {0.5, 0.6});
      draw.real("beta", {0.5, 0.4});
    } else {
      draw.attributes =
          draw.attributes.over({{"alpha", double{kOldAlpha}}, {"beta", double{kOldBeta}}});
    }
  };
  op.call_since = [](const Inference& in) {
    const bool is_old = kFloat32.round(in.attributes.real("alpha")) == kOldAlpha &&
                        kFloat32.round(in.attributes.real("beta")) == kOldBeta;
    return is_old ? 0 : kOpsetOfCoefficients;
  };
  return op;
}

Operator mel_weight_matrix() {
  const auto count = [](std::string_view name) {
    return Operand{.name = name, .is_scalar = true, .is_measured = true};
  };
  return composed({.name = "MelWeightMatrix",
                   .dtypes = kIndexDTypes,
                   .operands = {count("num_mel_bins"), count("dft_length"), count("sample_rate"),
                                scalar_operand("lower_edge_hertz", kFloats),
                                scalar_operand("upper_edge_hertz", kFloats)},
                   .attributes = {integer_spec("output_datatype", 1)},
                   .draw = draw_mel_weights,
                   .infer = infer_table,
                   .breaches = {breach::first_element(0, -3, "must not be negative"),
                                breach::first_element(2, -3, "the edges must rise")}},
                  mel_weights);
}

}  // namespace tensorvet::ops
