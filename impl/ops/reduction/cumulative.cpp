#include <algorithm>
#include <cmath>

#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"
#include "ops/draw/values.hpp"

namespace tensorvet::ops {
namespace {

void draw_cumulative(Draw& draw) {
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  const int64_t axis = draw.spelled(draw.axis(rank), rank);
  draw.integers(draw_dtype(draw.choices(), "index dtype", kIndexDTypes), {}, {axis});
  draw.flag("exclusive", false);
  draw.flag("reverse", false);
}

template <class Math>
using RunningSum = typename Math::Sum;

// Its bound admits any order, since the large factors and the small ones are kept apart.
template <class Math>
class RunningProduct {
 public:
  using Number = typename Math::Number;

  explicit RunningProduct(const Math& math) : math_(math) {}

  void add(const Number& factor) {
    const double size = std::abs(static_cast<double>(factor.value));
    Number& part = parts_[size == 0 || !std::isfinite(size) ? 0 : size > 1 ? 1 : 2];
    part = math_.product(std::array{part, factor});
  }

  Number total() const { return math_.product(parts_); }

 private:
  const Math& math_;
  std::array<Number, 3> parts_{{{1}, {1}, {1}}};
};

template <template <class> class Running>
void evaluate_cumulative(const Evaluation& in) {
  const AroundAxis around(in[0].dims,
                          normalize_axis(in[1].integers().front(), std::ssize(in[0].dims)));
  const bool exclusive = in.attributes.flag("exclusive");
  const bool reverse = in.attributes.flag("reverse");
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    auto elements = in[0].as<typename Math::Number>();
    around.for_each_line([&](Dims line) {
      if (reverse) std::ranges::reverse(line);
      Running<Math> running(math);
      for (const int64_t at : line) {
        const auto term = math.load(elements[at]);
        if (!exclusive) running.add(term);
        elements[at] = math.store(running.total());
        if (exclusive) running.add(term);
      }
    });
    return elements;
  });
}

// For each element, the sum of the terms at the results that it is a part of.
Term summed_backwards(Backward& g, Term terms) {
  Attributes back = g.attributes();
  back.set("reverse", 1 - back.integer("reverse"));
  return terms.then("CumSum", {g[1]}, back);
}

Operator cumulative(std::string_view name, void (*evaluate)(const Evaluation&)) {
  return {.name = name,
          .dtypes = kFloats | kWideIntegers,
          .operands = {{"x"},
                       {.name = "axis",
                        .role = Operand::Role::index,
                        .dtypes = kIndexDTypes,
                        .is_scalar = true}},
          .attributes = {flag_spec("exclusive", false), flag_spec("reverse", false)},
          .draw = draw_cumulative,
          .infer = [](const Inference& in) -> std::vector<TensorType> {
            return {{in[0].dtype, in[0].shape}};
          },
          .evaluate = evaluate,
          .breaches = {breach::first_element(1, -40, "out of range")}};
}

// In any order, each term is merged in once. That costs a few roundoffs of the result, and of 1.
void evaluate_log_cum_sum_exp(const Evaluation& in) {
  const RealMath math(in[0].dtype, in.arithmetic);
  const double u = math.working().unit_roundoff() + kFloat64.unit_roundoff();
  std::vector<Bounded> elements = in.loaded(0);
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), std::ssize(in[0].dims));
  AroundAxis(in[0].dims, axis).for_each_line([&](const Dims& line) {
    Bounded total{-HUGE_VAL};
    double merges = 0;
    for (const int64_t at : line) {
      const Bounded& x = elements[at];
      const auto [low, high] = std::minmax({total.value, x.value});
      total.value = std::isnan(total.value) || std::isnan(x.value) ? kNaN
                    : std::isinf(high)                             ? high
                                       : high + std::log1p(std::exp(low - high));
      total = {total.value, std::max(total.radius, x.radius),
               loosest(total.certainty, x.certainty)};
      const double error = 2 * u * math.roundoffs_in(++merges + 1) * (std::abs(total.value) + 2);
      elements[at] = math.store(math.smooth(total.value, total, 1, {2, error}));
    }
  });
  in.output().elements = std::move(elements);
}

// The slope of y[j] in x[i] is exp(x[i] - y[j]), for each j from i on.
void gradient_of_log_cum_sum_exp(Backward& g) {
  const int64_t axis = normalize_axis(g.attributes().integer("axis"), g[0].rank());
  Dims perm = counting(g[0].rank());
  std::swap(perm[axis], perm.back());
  const auto row = [&](Term x) { return x.transposed(perm).unsqueezed({-2}); };
  const int64_t length = g[0].extent(axis);
  const Term is_earlier = numbering(g, {1, length}) < numbering(g, {length, 1});
  const Term gaps = pick(is_earlier, 0, row(g[0]).flipped() - row(g.output()));
  const Term sums = pick(is_earlier, 0, gaps.then("Exp") * row(g.head())).sum({-1});
  g.give(0, sums.reshaped(g[0].transposed(perm).dims()).transposed(perm));
}

}  // namespace

Operator cum_sum() {
  return cumulative("CumSum", evaluate_cumulative<RunningSum>).with([](Backward& g) {
    g.give(0, summed_backwards(g, g.head()));
  });
}

// At a zero this formula has no value, and the gradient is undetermined.
Operator cum_prod() {
  return cumulative("CumProd", evaluate_cumulative<RunningProduct>).with([](Backward& g) {
    g.give(0, summed_backwards(g, g.head() * g.output()) / g[0]);
  });
}

Operator log_cum_sum_exp() {
  return {.name = "LogCumSumExp",
          .dtypes = kFloats,
          .operands = {{"x"}},
          .attributes = {integer_spec("axis", 0)},
          .draw =
              [](Draw& draw) {
                Dims dims = draw.shape(1);
                const int64_t axis = draw.axis(std::ssize(dims));
                // Its gradient is quadratic in the length.
                if (draw.style().needs_gradient) dims[axis] = std::min<int64_t>(dims[axis], 65);
                draw.scores(dims, axis);
                draw.set("axis", draw.spelled(axis, std::ssize(dims)), 0);
              },
          .infer = [](const Inference& in) -> std::vector<TensorType> {
            if (in[0].shape.has_rank())
              normalize_axis(in.attributes.integer("axis"), in[0].shape.rank());
            return {{in[0].dtype, in[0].shape}};
          },
          .evaluate = evaluate_log_cum_sum_exp,
          .takes_masks = true,
          .gradient = gradient_of_log_cum_sum_exp,
          .breaches = {breach::axis()}};
}

}  // namespace tensorvet::ops
