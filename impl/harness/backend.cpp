#include "harness/backend.hpp"

#include <algorithm>

#include "harness/expect.hpp"
#include "harness/state_steps.hpp"

namespace tensorvet {

const OperatorSupport* Capabilities::find(const Step& step, DType dtype) const {
  const std::vector<OperatorSupport>& offered = step.runs_backward() ? gradients : operators;
  const auto found = std::ranges::find_if(offered, [&](const OperatorSupport& support) {
    return support.covers(step.op) && support.dtypes.contains(dtype);
  });
  return found == offered.end() ? nullptr : &*found;
}

std::optional<std::string> Backend::why_unsupported(const Case& the_case) const {
  const Capabilities& offered = capabilities();
  const CaseTypes types(the_case, Knowledge::full);
  for (const Step& step : the_case.steps) {
    if (is_state_step(step.op)) {
      if (!offered.own_code) return formatted("it has no {} step", step.op);
      continue;
    }
    const DType dtype = types.data_dtype(step);
    if (offered.find(step, dtype) == nullptr) {
      return formatted("it has no {}{} for {}", step.runs_backward() ? "gradient of " : "", step.op,
                       name_of(dtype));
    }
    if (!step.in_place.empty() && !offered.in_place) return "it does not run in place on request";
  }
  return std::nullopt;
}

}  // namespace tensorvet
