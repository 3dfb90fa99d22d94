#include "judge/estimate.hpp"

#include <algorithm>
#include <cmath>

#include "judge/typical_error.hpp"

namespace tensorvet {
namespace {

constexpr double kMargin = 8;

// One evaluation will do if it is dear, and has enough elements to show their typical error.
constexpr double kMostEvaluations = 7;
constexpr double kEffortOfAllEvaluations = 1 << 24;
constexpr double kFewestErrors = 64;

std::vector<Bounded>* reals_of(ReferenceTensor& tensor) {
  return std::get_if<std::vector<Bounded>>(&tensor.elements);
}

uint64_t evaluations_for(const Expected& expected, double effort) {
  double wanted = kEffortOfAllEvaluations / std::max(effort, 1.0);
  for (const ReferenceTensor& each : expected) {
    const auto elements = static_cast<double>(std::max<int64_t>(element_count(each.dims), 1));
    wanted = std::max(wanted, std::ceil(kFewestErrors / elements));
  }
  return static_cast<uint64_t>(std::clamp(wanted, 1.0, kMostEvaluations));
}

// Each radius becomes the element's largest error so far.
void take_errors(std::vector<Bounded>& exact, const std::vector<Bounded>& evaluated) {
  for (size_t i = 0; i < exact.size(); ++i) {
    Bounded& x = exact[i];
    const Bounded& other = evaluated[i];
    const double error = std::abs(other.value - x.value) + other.radius;
    x.certainty = loosest(x.certainty, other.certainty);
    if (std::isfinite(error)) {
      x.radius = std::max(x.radius, error);
    } else if (other.value != x.value && !(std::isnan(other.value) && std::isnan(x.value))) {
      x.certainty = Certainty::undetermined;
    }
  }
}

// An element may have been lucky in every evaluation, so it gets the typical error too, and more of
// that if it is large.
void add_margins(std::vector<Bounded>& elements) {
  const auto counts = [](const Bounded& x) {
    return std::isfinite(x.value) && x.certainty != Certainty::undetermined;
  };
  double count = 0;
  double errors = 0;
  double values = 0;
  for (const Bounded& x : elements) {
    if (!counts(x)) continue;
    ++count;
    errors = std::hypot(errors, x.radius);
    values = std::hypot(values, x.value);
  }
  for (Bounded& x : elements) {
    if (!counts(x)) continue;
    const double share = 1 / std::sqrt(count) + (x.value == 0 ? 0 : std::abs(x.value) / values);
    x.radius = kMargin * (x.radius + share * errors);
    x.scale = static_cast<float>(values / std::sqrt(count));
  }
}

}  // namespace

Expected with_estimated_radii(const ExpectWith& expect_with, double effort) {
  Expected expected = expect_with([](Arithmetic& it) { it.values_only = true; });
  for (ReferenceTensor& each : expected) {
    if (reals_of(each) == nullptr) continue;
    for (Bounded& x : *reals_of(each)) x.radius = 0;
  }
  std::vector<Expected> evaluations;
  for (uint64_t seed = evaluations_for(expected, effort); seed > 0; --seed)
    evaluations.push_back(expect_with([&](Arithmetic& it) { it.noise = seed; }));
  for (size_t i = 0; i < expected.size(); ++i) {
    std::vector<Bounded>* exact = reals_of(expected[i]);
    if (exact == nullptr) continue;
    for (Expected& each : evaluations) take_errors(*exact, *reals_of(each[i]));
    add_margins(*exact);
    double admitted = 0;
    for (const Expected& each : evaluations)
      admitted = std::max(admitted, typical_error_of(each[i], expected[i]));
    expected[i].admitted_error = admitted;
  }
  return expected;
}

}  // namespace tensorvet
