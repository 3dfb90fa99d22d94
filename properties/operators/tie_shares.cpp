#include "properties/operators/tie_shares.hpp"

#include <algorithm>
#include <cmath>

namespace tensorvet {

std::optional<Failure> check_shares(const Case& the_case, const Expected& expected,
                                    const std::vector<Value>& values) {
  const Step& step = the_case.steps.front();
  const std::vector<size_t> conserving =
      CaseTypes(the_case, Knowledge::full).backward_pass(step, Subgradient::any).conserving;
  if (conserving.empty() || step.heads.front().empty()) return std::nullopt;
  const Tensor& head = the_case.find_input(step.heads.front())->tensor;
  double wanted = 0;
  double magnitude = 0;
  for (const double x : head.reals()) {
    wanted += x;
    magnitude += std::abs(x);
  }
  double total = 0;
  int64_t terms = head.size();
  for (const size_t input : conserving) {
    if (input >= step.inputs.size() || step.inputs[input].empty()) continue;
    const auto observed =
        std::ranges::find(the_case.observe, step.gradients[input]) - the_case.observe.begin();
    if (observed == std::ssize(values) ||
        expected[observed].least_certainty() != Certainty::specified)
      return std::nullopt;
    const auto* gradient = std::get_if<Tensor>(&values[observed]);
    if (gradient == nullptr) return std::nullopt;
    for (const double x : gradient->reals()) total += x;
    terms += gradient->size();
  }
  const double roundoff =
      8 * float_format(head.dtype()).unit_roundoff() +
      static_cast<double>(2 * terms) * RealMath(head.dtype(), {}).working().unit_roundoff();
  if (std::abs(total - wanted) <= roundoff * magnitude) return std::nullopt;
  return Failure{Kind::value, formatted("the gradients add up to {:g} and {} to {:g}, so a tie is "
                                        "not shared out in full, or more than once",
                                        total, step.heads.front(), wanted)};
}

}  // namespace tensorvet
