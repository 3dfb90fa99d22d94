#include "properties/operators/finite_differences.hpp"

#include <cmath>

#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

constexpr size_t kProbedElements = 3;

// The longer step loses less to rounding, and the shorter one less to curvature.
constexpr std::array kSteps{0x1p-17, 0x1p-26};

// The sum of each output times its head gradient, as a function of one input element.
class Objective {
 public:
  Objective(const Case& the_case, size_t input)
      : step_(the_case.steps.front()),
        input_(input),
        values_(step_.inputs.size()),
        inputs_(step_.inputs.size()) {
    for (size_t i = 0; i < values_.size(); ++i) {
      const Input* given = the_case.find_input(step_.inputs[i]);
      if (given == nullptr) continue;
      values_[i] = to_reference(given->tensor);
      inputs_[i] = &values_[i];
    }
    for (const std::string& name : step_.heads)
      heads_.push_back(name.empty() ? std::vector<double>()
                                    : the_case.find_input(name)->tensor.reals());
    centre_ = outputs();
  }

  // On one side, with a radius for the rounding of the two values. Undetermined if either is.
  Bounded slope(size_t position, double step) {
    double& x = std::get<std::vector<Bounded>>(values_[input_].elements)[position].value;
    if (std::isinf(x)) return Bounded::undetermined(0);
    const double original = std::exchange(x, x + step);
    const std::vector<ReferenceTensor> moved = outputs();
    x = original;
    Bounded slope;
    for (size_t output = 0; output < heads_.size(); ++output) {
      for (size_t i = 0; i < heads_[output].size(); ++i) {
        const Bounded& from = centre_[output].as<Bounded>()[i];
        const Bounded& to = moved[output].as<Bounded>()[i];
        if (!std::isfinite(to.value - from.value) ||
            loosest(from.certainty, to.certainty) != Certainty::specified)
          return Bounded::undetermined(0);
        slope.value += heads_[output][i] * (to.value - from.value) / step;
        slope.radius += 0x1p-44 * std::abs(heads_[output][i] / step) *
                        (1 + std::abs(from.value) + std::abs(original));
      }
    }
    return slope;
  }

 private:
  // Regrouped, so that a cast keeps the small step.
  std::vector<ReferenceTensor> outputs() const {
    return evaluate(operator_named(step_.op), inputs_, step_.attributes, {.regrouped = true});
  }

  const Step& step_;
  size_t input_;
  std::vector<ReferenceTensor> values_;
  std::vector<const ReferenceTensor*> inputs_;
  std::vector<std::vector<double>> heads_;
  std::vector<ReferenceTensor> centre_;
};

// A derivative lies between the two slopes, and at a kink so does some subgradient.
bool lies_between(const Bounded& gradient, const Bounded& left, const Bounded& right) {
  if (loosest(left.certainty, right.certainty) == Certainty::undetermined) return true;
  const double slack =
      gradient.radius + left.radius + right.radius + 1e-6 * std::abs(gradient.value);
  return std::min(left.value, right.value) - slack <= gradient.value &&
         gradient.value <= std::max(left.value, right.value) + slack;
}

}  // namespace

std::optional<Failure> check_finite_differences(const Case& the_case, size_t input,
                                                const ReferenceTensor& gradient) {
  const std::vector<Bounded>& elements = gradient.as<Bounded>();
  Objective objective(the_case, input);
  for (size_t probe = 0; probe < std::min(kProbedElements, elements.size()); ++probe) {
    const size_t position =
        (the_case.variant + probe * elements.size() / std::min(kProbedElements, elements.size())) %
        elements.size();
    if (elements[position].certainty != Certainty::specified) continue;
    const auto agrees = [&](double step) {
      return lies_between(elements[position], objective.slope(position, -step),
                          objective.slope(position, step));
    };
    if (std::ranges::any_of(kSteps, agrees)) continue;
    return Failure{
        Kind::value,
        formatted("the reference has {} for element {} of {}, and finite differences give {}",
                  elements[position].value, position, the_case.steps.front().gradients[input],
                  objective.slope(position, kSteps.front()).value),
        "finite differences"};
  }
  return std::nullopt;
}

}  // namespace tensorvet
