#include <cmath>

#include "ops/core/axes.hpp"
#include "ops/normalization/moments.hpp"
#include "ops/normalization/normalization.hpp"

namespace tensorvet::ops {
namespace {

enum BatchInput : uint8_t { kBatch, kGain, kShift, kRunningMean, kRunningVariance };

// A vector is a batch of one channel.
Dims with_a_channel_axis(const Dims& x) { return x.size() == 1 ? Dims{x[0], 1} : x; }

void draw_batch_norm(Draw& draw) {
  const Dims dims = draw.shape(draw.choices().chance("may be a vector", 25) ? 1 : 2);
  const Dims channels{with_a_channel_axis(dims)[1]};
  draw.data(dims);
  const DType affine = draw.own_dtype("scale dtype", draw.dtype(), kFloats);
  const DType statistics = draw.own_dtype("mean dtype", draw.dtype(), kFloats);
  draw_parameter(draw, affine, channels);
  draw_parameter(draw, affine, channels);
  draw_parameter(draw, statistics, channels);
  draw.positive(statistics, channels, true);
  draw_epsilon(draw);
  if (!draw.flag("training_mode", false)) return;
  draw.real("momentum", {0.5, 0.99, 0, 1});
  draw.outputs = 3;
}

std::vector<TensorType> infer_batch_norm(const Inference& in) {
  const Shape& x = in[kBatch].shape;
  require_min_rank("x", x, 1);
  const Shape channels({x.has_rank() ? with_a_channel_axis(x.extents())[1] : Shape::kUnknown});
  const std::vector<Operand>& operands = in.op->operands;
  for (size_t input = kGain; input <= kRunningVariance; ++input)
    require_shape(operands[input].name, in[input].shape, channels);
  for (const size_t input : {kGain, kRunningMean}) {
    if (in[input].dtype == in[input + 1].dtype) continue;
    fail("{} and {} must share a dtype, not {} and {}", operands[input].name,
         operands[input + 1].name, name_of(in[input].dtype), name_of(in[input + 1].dtype));
  }
  std::vector<TensorType> outputs{{in[kBatch].dtype, x}};
  if (in.attributes.flag("training_mode")) outputs.resize(3, {in[kRunningMean].dtype, channels});
  return outputs;
}

// old·m + current·(1 − m), or current + (old − current)·m, or the same from the other side.
Bounded running(const RealMath& math, const Bounded& old, const Bounded& current,
                const Bounded& momentum) {
  const Bounded rest = math.subtract(Bounded::exactly(1), momentum);
  const Bounded gap = math.subtract(old, current);
  const Bounded weighted = math.add(math.multiply(old, momentum), math.multiply(current, rest));
  return either(weighted, either(math.add(current, math.multiply(gap, momentum)),
                                 math.subtract(old, math.multiply(gap, rest))));
}

void evaluate_batch_norm(const Evaluation& in) {
  DType narrowest = DType::float64;
  for (const ReferenceTensor* input : in.inputs) {
    if (size_of(input->dtype) < size_of(narrowest)) narrowest = input->dtype;
  }
  const RealMath math(narrowest, in.arithmetic);
  const RealMath y_math(in[kBatch].dtype, in.arithmetic);
  const RealMath statistics_math(in[kRunningMean].dtype, in.arithmetic);
  const auto operand = [&](size_t input) {
    std::vector<Bounded> elements = in.loaded(input);
    for (Bounded& each : elements) each = maybe_rounded(math.working(), each);
    return elements;
  };
  std::vector<Bounded> x = operand(kBatch);
  std::vector<Bounded> means = operand(kRunningMean);
  std::vector<Bounded> variances = operand(kRunningVariance);
  const std::vector<Bounded> scales = operand(kGain);
  const std::vector<Bounded> biases = operand(kShift);
  const Bounded epsilon = in.real_attribute("epsilon");
  const bool is_training = in.attributes.flag("training_mode");
  const AroundAxis around(with_a_channel_axis(in[kBatch].dims), 1);
  for (int64_t channel = 0; channel < around.extent; ++channel) {
    const auto position = [&](int64_t i) {
      return around.position(i / around.inner, channel, i % around.inner);
    };
    std::vector<Bounded> row(around.outer * around.inner);
    for (int64_t i = 0; i < std::ssize(row); ++i) row[i] = x[position(i)];
    const Moments moments = is_training
                                ? Moments(math, row, epsilon, true)
                                : Moments(math, means[channel], variances[channel], epsilon);
    for (int64_t i = 0; i < std::ssize(row); ++i) {
      x[position(i)] = y_math.store(
          moments.normalized(row[i], scales[channel], biases[channel], math.working()));
    }
    if (!is_training) continue;
    const Bounded momentum = in.real_attribute("momentum");
    means[channel] = statistics_math.store(running(math, means[channel], moments.mean(), momentum));
    variances[channel] =
        statistics_math.store(running(math, variances[channel], moments.variance(), momentum));
  }
  in.output().elements = std::move(x);
  if (!is_training) return;
  in.outputs[1].elements = std::move(means);
  in.outputs[2].elements = std::move(variances);
}

void gradient_of_batch_norm(Backward& g) {
  if (g[kBatch].size() == 0) return;
  const Dims dims = with_a_channel_axis(g[kBatch].dims());
  const Dims blocks{dims[0], dims[1], -1};
  const Term x = g[kBatch].reshaped(blocks);
  const Term head = g.head().reshaped(blocks);
  const auto column = [&](size_t input) { return g[input].as(x.dtype()).reshaped({dims[1], 1}); };
  const auto give_each_channel = [&](size_t input, Term gradient) {
    g.give(input, gradient.sum({0, 2}).reshaped({dims[1]}));
  };
  NormalizedTerms terms;
  if (g.attributes().flag("training_mode")) {
    terms = through_normalization(g, x, head * column(kGain), {0, 2}, true);
  } else {
    const Term inverse = 1 / (column(kRunningVariance) + g.attribute("epsilon")).then("Sqrt");
    terms = {(x - column(kRunningMean)) * inverse, head * column(kGain) * inverse};
    give_each_channel(kRunningMean, -terms.gradient);
    give_each_channel(kRunningVariance, -0.5 * terms.gradient * terms.normalized * inverse);
  }
  g.give(kBatch, terms.gradient.reshaped(g[kBatch].dims()));
  give_each_channel(kGain, head * terms.normalized);
  give_each_channel(kShift, head);
}

}  // namespace

Operator batch_normalization() {
  const auto parameter = [](std::string_view name) { return parameter_operand(name, kFloats); };
  return {
      .name = "BatchNormalization",
      .dtypes = kFloats,
      .operands = {{"x"}, parameter("scale"), parameter("b"), parameter("mean"), parameter("var")},
      .attributes = {epsilon_spec(), real_spec("momentum", 0.9F),
                     flag_spec("training_mode", false)},
      .draw = draw_batch_norm,
      .infer = infer_batch_norm,
      .evaluate = evaluate_batch_norm,
      .has_optional_outputs = true,
      .gradient = gradient_of_batch_norm,
      .breaches = {breach::rank(kBatch, 0, "rank 1 or more"),
                   breach::longer(kGain, 0, "scale must have shape"),
                   breach::rank(kRunningVariance, 2, "var must have shape")},
      .independence = [](const Inference& in, const Dims& result,
                         int64_t axis) -> std::optional<InputAxes> {
        if (axis == 1) return InputAxes{{0, 1}, {1, 0}, {2, 0}, {3, 0}, {4, 0}};
        if (in.attributes.flag("training_mode") || result.size() < 2) return std::nullopt;
        return InputAxes{{0, axis}};
      }};
}

}  // namespace tensorvet::ops
