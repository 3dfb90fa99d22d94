#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/random.hpp"
#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/draw/draw.hpp"

// A random result is held to its range element by element, and to its moments as a whole. Where
// only values are wanted, the reference draws them.

namespace tensorvet::ops {
namespace {

// One of 10^17 normal numbers lies farther out.
constexpr double kMostDeviations = 8.6;

// The distribution of one element.
struct Distribution {
  Lot lot;
  double low;
  double high;
  Certainty certainty = Certainty::specified;
  double drawn = 0;
};

double fraction_from(Random& random) {
  return (static_cast<double>(random.upto(UINT32_MAX)) + 0.5) * 0x1p-32;
}

Distribution normal(double mean, double deviation, Random& random) {
  const double variance = deviation * deviation;
  const double reach = kMostDeviations * std::abs(deviation);
  const double length = std::sqrt(-2 * std::log(fraction_from(random)));
  return {
      .lot = {mean, variance, 3 * variance * variance, std::sqrt(3 * variance)},
      .low = mean - reach,
      .high = mean + reach,
      .drawn = mean + deviation * length * std::cos(2 * std::numbers::pi * fraction_from(random))};
}

Distribution uniform(double low, double high, Random& random) {
  const double half = (high - low) / 2;
  return {.lot = {low + half, half * half / 3, std::pow(half, 4) / 5, half},
          .low = low,
          .high = high,
          .drawn = low + 2 * half * fraction_from(random)};
}

// The numbers from 0 times `unit`, each with these odds.
Distribution discrete(const Reals& odds, double unit, Random& random) {
  double total = 0;
  double mean = 0;
  for (size_t i = 0; i < odds.size(); ++i) {
    total += odds[i];
    mean += odds[i] * unit * static_cast<double>(i);
  }
  Distribution it{{mean / total}, HUGE_VAL, -HUGE_VAL};
  if (const bool is_valid = std::ranges::min(odds) >= 0 && total > 0 && std::isfinite(mean);
      !is_valid)
    return {{}, 0, 0, Certainty::undetermined};
  double left = total * fraction_from(random);
  for (size_t i = 0; i < odds.size(); ++i) {
    if (odds[i] == 0) continue;
    const double value = unit * static_cast<double>(i);
    const double square = (value - it.lot.mean) * (value - it.lot.mean);
    it.lot.variance += odds[i] / total * square;
    it.lot.fourth_moment += odds[i] / total * square * square;
    it.lot.reach = std::max(it.lot.reach, std::sqrt(square));
    it.low = std::min(it.low, value);
    it.high = std::max(it.high, value);
    if (left > 0) it.drawn = value;
    left -= odds[i];
  }
  return it;
}

// `distribution(position, random)` gives that of each element. All outputs get the same draws.
template <class Distribute>
void fill_at_random(const Evaluation& in, ReferenceTensor& y, Distribute distribution) {
  Random random(element_count(y.dims));
  auto lots = std::make_shared<std::vector<Lot>>();
  y.elements = with_math(y.dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    std::vector<typename Math::Number> elements;
    for (int64_t i = 0; i < element_count(y.dims); ++i) {
      Distribution it = distribution(i, random);
      lots->push_back(it.lot);
      if (in.arithmetic.values_only) it.low = it.high = it.drawn;
      if constexpr (std::is_same_v<Math, RealMath>) {
        const double half = it.high / 2 - it.low / 2;
        const double slack = 4 * math.stored().ulp(std::max(-it.low, it.high));
        elements.push_back(within_range(
            math.stored(),
            {it.low + half, half + (it.low == 0 && it.high == 0 ? 0 : slack), it.certainty}));
      } else {
        elements.push_back(Math::Number::within(std::floor((it.low + it.high) / 2), it.low, it.high,
                                                it.certainty));
      }
    }
    return elements;
  });
  y.lots = std::move(lots);
}

void evaluate_normal(const Evaluation& in) {
  fill_at_random(in, in.output(), [&](int64_t, Random& random) {
    return normal(in.attributes.real("mean"), in.attributes.real("scale"), random);
  });
}

void evaluate_uniform(const Evaluation& in) {
  const double low = in.attributes.real("low");
  const double high = in.attributes.real("high");
  if (low > high) fail("low must not be above high, as {} is above {}", low, high);
  fill_at_random(in, in.output(),
                 [&](int64_t, Random& random) { return uniform(low, high, random); });
}

void draw_seed(Draw& draw) {
  if (!draw.choices().chance("seed omitted", 15))
    draw.attributes.set("seed", static_cast<double>(draw.choices().between("seed", 1, 1000)));
}

template <bool kNormal>
void draw_parameters(Draw& draw) {
  draw_seed(draw);
  draw.real(kNormal ? "mean" : "low", {-1, -10, 0.5});
  draw.real(kNormal ? "scale" : "high", {2, 0.75, 10});
}

DType dtype_or(const Attributes& attributes, DType usual, DTypeSet allowed) {
  if (attributes.has("dtype")) return dtype_attribute(attributes, "dtype", allowed);
  if (!allowed.contains(usual)) fail("attribute dtype is required for {}", name_of(usual));
  return usual;
}

bool always(const Inference& /*in*/) { return true; }

template <bool kNormal>
Operator random_operator(std::string_view name) {
  return {.name = name,
          .dtypes = kFloats,
          .attributes = {real_spec(kNormal ? "mean" : "low", 0),
                         real_spec(kNormal ? "scale" : "high", 1),
                         {"seed", AttributeType::real}},
          .evaluate = kNormal ? evaluate_normal : evaluate_uniform,
          .breaches = {breach::attribute("dtype", 6, "int32")},
          .is_random = always};
}

template <bool kNormal>
Operator of_a_given_shape(std::string_view name) {
  Operator op = random_operator<kNormal>(name);
  op.attributes.insert(op.attributes.end(),
                       {integer_spec("dtype", 1), {"shape", AttributeType::integers}});
  op.draw = [](Draw& draw) {
    draw.attributes.set("shape", draw.shape(1));
    draw.set("dtype", onnx_code(draw.dtype()), 1);
    draw_parameters<kNormal>(draw);
  };
  op.dtype_made = [](const Attributes& given) {
    return dtype_or(given, DType::float32, kAllDTypes);
  };
  op.infer = [](const Inference& in) -> std::vector<TensorType> {
    const Dims& dims = in.attributes.get<Dims>("shape");
    if (std::ranges::any_of(dims, [](int64_t extent) { return extent < 0; }))
      fail("shape must not be negative, as {} is", bracketed(dims));
    return {{dtype_attribute(in.attributes, "dtype", kFloats), Shape(dims)}};
  };
  op.breaches.push_back(breach::first_entry("shape", -3, "must not be negative"));
  return op;
}

template <bool kNormal>
Operator like_its_input(std::string_view name) {
  Operator op = random_operator<kNormal>(name);
  op.dtypes = kCommonDTypes;
  op.operands = {{"x"}};
  op.attributes.push_back(integer_spec("dtype"));
  op.draw = [](Draw& draw) {
    draw.data(draw.shape());
    if (draw.choices().chance("dtype given", 30) || !is_float(draw.dtype()))
      draw.set("dtype", onnx_code(draw.any_dtype("result dtype", kFloats)));
    draw_parameters<kNormal>(draw);
  };
  op.infer = [](const Inference& in) -> std::vector<TensorType> {
    return {{dtype_or(in.attributes, in[0].dtype, kFloats), in[0].shape}};
  };
  return op;
}

Distribution unless_inexact(Distribution it, std::span<const Bounded> sources) {
  for (const Bounded& x : sources)
    it.certainty = loosest(it.certainty, x.radius > 0 ? Certainty::undetermined : x.certainty);
  return it;
}

void draw_bernoulli(Draw& draw) {
  draw.spread(draw.dtype(), draw.shape(), 0, 1, 8);
  if (draw.choices().chance("dtype given", 30))
    draw.set("dtype", onnx_code(draw.any_dtype("result dtype", kCommonDTypes)));
  draw_seed(draw);
}

void evaluate_bernoulli(const Evaluation& in) {
  const std::vector<Bounded>& odds = in[0].as<Bounded>();
  fill_at_random(in, in.output(), [&](int64_t i, Random& random) {
    return unless_inexact(discrete({1 - odds[i].value, odds[i].value}, 1, random), {&odds[i], 1});
  });
}

void draw_multinomial(Draw& draw) {
  draw.set("sample_size", draw.positive_extent(), 1);
  draw.tensor(draw.dtype(), {draw.positive_extent(), draw.few("classes", 9)}, Values::small);
  draw.set("dtype", onnx_code(draw.any_dtype("result dtype", kIndexDTypes)), 6);
  draw_seed(draw);
}

std::vector<TensorType> infer_multinomial(const Inference& in) {
  const Dims x = in.extents(0, "x", 2);
  if (x[1] == 0) fail("x must have a class, not shape {}", bracketed(x));
  return {{dtype_attribute(in.attributes, "dtype", kIndexDTypes),
           Shape({x[0], integer_at_least(in.attributes, "sample_size", 1)})}};
}

void evaluate_multinomial(const Evaluation& in) {
  const int64_t classes = in[0].dims[1];
  require_affordable(element_count(in.output().dims), classes);
  fill_at_random(in, in.output(), [&](int64_t i, Random& random) {
    const auto scores =
        std::span(in[0].as<Bounded>()).subspan(i / in.output().dims[1] * classes, classes);
    const double highest = std::ranges::max(scores, {}, &Bounded::value).value;
    Reals odds;
    for (const Bounded& score : scores) odds.push_back(std::exp(score.value - highest));
    return unless_inexact(discrete(odds, 1, random), scores);
  });
}

// The share that is dropped, which is none outside training.
double ratio_of(const ReferenceTensor* ratio, const ReferenceTensor* training_mode) {
  if (training_mode == nullptr || training_mode->reals().front().value == 0) return 0;
  const double share = ratio == nullptr ? 0.5 : ratio->reals().front().value;
  if (const bool is_valid = share >= 0 && share < 1; !is_valid)
    fail("ratio must be at least 0 and below 1, not {}", share);
  return share;
}

bool drops_some(const Inference& in) {
  if (!in.has(2) || !in[2].contents || (in.has(1) && !in[1].contents)) return in.has(2);
  return ratio_of(in.has(1) ? in[1].contents.get() : nullptr, in[2].contents.get()) > 0;
}

void draw_dropout(Draw& draw) {
  draw.data(draw.shape());
  if (draw.gives("ratio given", 70)) {
    draw.reals(draw.own_dtype("ratio dtype", DType::float32, kFloats), {},
               {draw.choices().pick("ratio", std::array{0.25, 0.75, 0.0, 0.125})});
  }
  if (draw.gives("training_mode given", 70))
    draw.indices(DType::boolean, {}, draw.style().needs_gradient ? 1 : 2);
  if (draw.choices().chance("mask wanted", 40)) draw.outputs = 2;
  if (!draw.choices().chance("seed omitted", 15))
    draw.set("seed", draw.choices().between("seed", 1, 1000));
}

void evaluate_dropout(const Evaluation& in) {
  const double ratio = ratio_of(in.has(1) ? &in[1] : nullptr, in.has(2) ? &in[2] : nullptr);
  const std::vector<Bounded> x = in.loaded(0);
  if (ratio == 0) {
    in.outputs[0].elements = x;
    in.outputs[1].elements = std::vector(x.size(), Unsigned{1});
    return;
  }
  fill_at_random(in, in.outputs[0], [&](int64_t i, Random& random) {
    return unless_inexact(discrete({ratio, 1 - ratio}, x[i].value / (1 - ratio), random),
                          {&x[i], 1});
  });
  fill_at_random(in, in.outputs[1],
                 [&](int64_t, Random& random) { return discrete({ratio, 1 - ratio}, 1, random); });
}

}  // namespace

Operator random_normal() { return of_a_given_shape<true>("RandomNormal"); }

Operator random_uniform() { return of_a_given_shape<false>("RandomUniform"); }

Operator random_normal_like() { return like_its_input<true>("RandomNormalLike"); }

Operator random_uniform_like() { return like_its_input<false>("RandomUniformLike"); }

Operator bernoulli() {
  return {.name = "Bernoulli",
          .dtypes = kFloats,
          .operands = {{"x"}},
          .attributes = {integer_spec("dtype"), {"seed", AttributeType::real}},
          .draw = draw_bernoulli,
          .infer = [](const Inference& in) -> std::vector<TensorType> {
            return {{dtype_or(in.attributes, in[0].dtype, kCommonDTypes), in[0].shape}};
          },
          .evaluate = evaluate_bernoulli,
          .breaches = {breach::attribute("dtype", 8, "string")},
          .is_random = always};
}

Operator multinomial() {
  return {.name = "Multinomial",
          .dtypes = kFloats,
          .operands = {{"x"}},
          .attributes = {integer_spec("dtype", 6),
                         integer_spec("sample_size", 1),
                         {"seed", AttributeType::real}},
          .draw = draw_multinomial,
          .infer = infer_multinomial,
          .evaluate = evaluate_multinomial,
          .breaches = {breach::rank(0, 3, "must have rank 2"),
                       breach::attribute("sample_size", -2, "must be at least 1")},
          .cost_of_an_element = 10,
          .is_random = always};
}

Operator dropout() {
  return {.name = "Dropout",
          .dtypes = kFloats,
          .operands = {{"x"},
                       omissible(scalar_operand("ratio", kFloats)),
                       omissible(scalar_operand("training_mode", {DType::boolean}))},
          .attributes = {integer_spec("seed")},
          .draw = draw_dropout,
          .infer = [](const Inference& in) -> std::vector<TensorType> {
            return {{in[0].dtype, in[0].shape}, {DType::boolean, in[0].shape}};
          },
          .evaluate = evaluate_dropout,
          .has_optional_outputs = true,
          .gradient =
              [](Backward& g) {
                const auto mode = g.has(2) ? g.type_of(g[2].number()).contents : nullptr;
                if (g.has(2) && (!mode || mode->reals().front().value != 0))
                  fail("it has none in training, where a second run draws another mask");
                g.give(0, g.head());
              },
          .is_random = drops_some};
}

}  // namespace tensorvet::ops
