#include "judge/estimate.hpp"

#include <algorithm>
#include <cmath>

#include "case/expect.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

// A sum of n terms makes a carried bound n times as large, and a real error only √n times.
constexpr double kExcessOfADeepCase = 256;

constexpr std::array<std::string_view, 5> kStaircases{"Ceil", "Floor", "Mod", "Round", "Sign"};

bool jumps(const Step& step, const CaseTypes& types) {
  return std::ranges::count(kStaircases, step.op) > 0 ||
         std::ranges::any_of(step.outputs, [&](const std::string& name) {
           return !name.empty() && !is_float(types.of(name).dtype);
         });
}

double terms_of_a_sum(const Operator& op, const Step& step, const CaseTypes& types) {
  const auto size = [&](const std::string& name) {
    return static_cast<double>(
        std::max<int64_t>(types.of(name).shape.element_count().value_or(1), 1));
  };
  const double results = size(step.outputs.front());
  return op.cost(size(step.inputs[0]), size(step.inputs[1]), results) / results;
}

}  // namespace

bool needs_an_estimate(const Case& plain, const Expected& carried) {
  const auto is_coarse = [](const ReferenceTensor& it) {
    return kFloats.contains(it.dtype) &&
           std::ranges::none_of(it.as<Bounded>(), [](const Bounded& x) {
             return x.certainty != Certainty::undetermined &&
                    2 * x.radius < kTellingError * std::abs(x.value);
           });
  };
  if (!std::ranges::all_of(carried, is_coarse)) return false;
  const CaseTypes types(plain, Knowledge::full);
  return std::ranges::none_of(
      plain.steps, [&](const Step& step) { return step.runs_backward() || jumps(step, types); });
}

bool is_deep(const Case& plain) {
  const auto is_a_product = [](const Step& step) { return operator_named(step.op).is_a_product(); };
  if (std::ranges::count_if(plain.steps, is_a_product) < 2 ||
      std::ranges::any_of(plain.steps, &Step::runs_backward))
    return false;
  const CaseTypes types(plain, Knowledge::full);
  // Of each value that comes from a product: how far its carried bound has outgrown its error.
  std::map<std::string, double> excesses;
  double largest = 0;
  for (const Step& step : plain.steps) {
    double excess = 0;
    for (const std::string& name : step.inputs) {
      if (excesses.contains(name)) excess = std::max(excess, excesses.at(name));
    }
    if (excess > 0 && jumps(step, types)) return false;
    if (const Operator& op = operator_named(step.op); op.is_a_product())
      excess = std::max(1.0, excess * std::sqrt(terms_of_a_sum(op, step, types)));
    for (const std::string& name : step.outputs) {
      if (excess > 0 && !name.empty()) excesses[name] = excess;
    }
    largest = std::max(largest, excess);
  }
  return largest >= kExcessOfADeepCase;
}

}  // namespace tensorvet
