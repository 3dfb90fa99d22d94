#include <algorithm>
#include <cmath>

#include "ops/axes.hpp"
#include "ops/draw.hpp"
#include "ops/operator.hpp"

namespace tensorvet::ops {
namespace {

// The bound admits the stable formulas: shifted by the maximum, online with rescaling, through
// exp2, and as exp(log-softmax). It does not admit the unshifted one. docs/judge.md derives it.
void softmax_row(const RealMath& math, std::vector<Bounded>& row) {
  double highest = -HUGE_VAL;
  double input_radius = 0;
  bool has_nan = false;
  Certainty certainty = Certainty::specified;
  for (const Bounded& x : row) {
    highest = std::max(highest, x.value);
    input_radius = std::max(input_radius, x.radius);
    has_nan = has_nan || std::isnan(x.value);
    certainty = loosest(certainty, x.certainty);
  }
  if (has_nan || std::isinf(highest)) {
    // Given an infinite maximum, the stable formulas and the specification's own disagree.
    if (!has_nan) certainty = loosest(certainty, Certainty::conventional);
    std::ranges::fill(row, Bounded{NAN, 0, certainty});
    return;
  }

  const double u = math.working().unit_roundoff() + kFloat64.unit_roundoff();
  const double exp_error = 2 * math.allowed_ulps(4) * u;
  double sum = 0;
  double weighted_distance = 0;
  double rescalings = 0;
  for (const Bounded& x : row) {
    const double term = std::exp(x.value - highest);
    sum += term;
    if (term > 0) weighted_distance += term * (highest - x.value);
    if (term > 0 && x.value < highest) ++rescalings;
  }
  const auto length = static_cast<double>(row.size());
  const double shared_error = 2 * input_radius + 2 * exp_error + rescalings * (exp_error + u) +
                              u * (length + 2 + 3 * weighted_distance / sum + 4 * std::log(sum));
  for (Bounded& x : row) {
    const double value = std::exp(x.value - highest) / sum;
    const double distance = value == 0 ? 0 : highest - x.value;
    const double radius =
        value * std::expm1(shared_error + 3 * u * distance) + 2 * math.working().smallest_normal();
    x = radius < 1 ? Bounded{value, radius, certainty} : Bounded::undetermined(value);
  }
}

void draw_softmax(Draw& draw) {
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  draw.set("axis", draw.spelled(draw.axis(rank), rank), -1);
}

std::vector<TensorType> infer_softmax(const Inference& in) {
  if (in[0].shape.has_rank()) normalize_axis(in.attributes.integer("axis"), in[0].shape.rank());
  return {{in[0].dtype, in[0].shape}};
}

void evaluate_softmax(const Evaluation& in) {
  const RealMath math(in[0].dtype, in.arithmetic);
  const AroundAxis around(in[0].dims,
                          normalize_axis(in.attributes.integer("axis"), std::ssize(in[0].dims)));
  std::vector<Bounded> elements = in[0].as<Bounded>();
  std::vector<Bounded> row;
  for (int64_t before = 0; before < around.outer; ++before) {
    for (int64_t after = 0; after < around.inner; ++after) {
      row.clear();
      for (int64_t i = 0; i < around.extent; ++i) {
        row.push_back(math.load(elements[around.position(before, i, after)]));
      }
      softmax_row(math, row);
      for (int64_t i = 0; i < around.extent; ++i) {
        elements[around.position(before, i, after)] = math.store(row[i]);
      }
    }
  }
  in.output().elements = std::move(elements);
}

}  // namespace

Operator softmax() {
  return {.name = "Softmax",
          .dtypes = kFloats,
          .operands = {{"x"}},
          .attributes = {{"axis", AttributeType::integer, -1}},
          .draw = draw_softmax,
          .infer = infer_softmax,
          .evaluate = evaluate_softmax};
}

}  // namespace tensorvet::ops
