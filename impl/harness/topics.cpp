#include "harness/topics.hpp"

#include <algorithm>
#include <set>

#include "harness/spec.hpp"
#include "harness/traits.hpp"

namespace tensorvet {
namespace {

Topic whole_topic(const Lane& lane, bool is_backward) {
  if (lane.property->subject == Property::Subject::refusals)
    return {lane.subject, Topic::kRefusals};
  return {lane.subject, is_backward ? Topic::kGradient : ""};
}

// Of the project's own specs, whose dtypes and outputs no backend has declared.
bool draws_samples(const Lane& lane) {
  return lane.property->subject == Property::Subject::kernels && !lane.domain.kernel;
}

// Those that an operator's bindings list, as attributes with values.
std::set<std::pair<std::string, std::string>> listed_values(const Lane& lane) {
  std::set<std::pair<std::string, std::string>> listed;
  if (lane.property->subject != Property::Subject::operators || !lane.domain.outsider)
    return listed;
  for (const OperatorSupport& support : lane.domain.outsider->operators) {
    if (support.op != lane.subject) continue;
    for (const auto& [name, values] : support.limits.attributes) {
      for (const std::string& value : values) listed.emplace(name, value);
    }
  }
  return listed;
}

// The listed values that the case has, and the backend's hooks that it calls.
std::set<std::string> facets_of(const Lane& lane, const Case& the_case) {
  std::set<std::string> facets;
  if (!lane.domain.outsider) return facets;
  for (const Step& step : the_case.steps) {
    if (std::ranges::count(lane.domain.outsider->steps, step.op, &StepSupport::name) > 0)
      facets.insert(step.op);
  }
  const auto listed = listed_values(lane);
  if (listed.empty()) return facets;
  const Step& step = the_case.steps.front();
  const Attributes attributes =
      with_defaults(*lane.domain.operators.front().op,
                    CaseTypes(the_case, Knowledge::full).inputs_of(step), step.attributes);
  for (const auto& [name, value] : listed) {
    if (attributes.has(name) && is_among(*attributes.find(name), {value}))
      facets.insert(formatted("{}={}", name, value));
  }
  return facets;
}

}  // namespace

Topic topic_of(const Lane& lane, const Case& the_case) {
  return whole_topic(lane, !the_case.calls().empty() && the_case.calls().back().runs_backward());
}

void declare(const Lane& lane, EvidenceByTopic& evidence) {
  using enum Property::Subject;
  const Property::Subject subject = lane.property->subject;
  const FusedKernel* kernel = lane.domain.kernel.get();
  const Topic whole =
      whole_topic(lane, subject == gradients || (kernel != nullptr && kernel->is_backward));
  evidence[whole].is_declared = true;
  const DTypeSet dtypes = kernel != nullptr ? lane.domain.dtypes
                          : subject == operators || subject == gradients
                              ? lane.domain.operators.front().dtypes
                              : DTypeSet();
  for (const std::string& dtype : dtypes.names())
    evidence[{whole.subject, whole.part, dtype}].is_declared = true;
  for (const auto& [name, value] : listed_values(lane))
    evidence[{whole.subject, formatted("{}={}", name, value)}].is_declared = true;
}

void add_evidence(EvidenceByTopic& evidence, const Lane& lane, const Case& the_case,
                  const Verdict& verdict) {
  const Topic whole = topic_of(lane, the_case);
  if (draws_samples(lane)) return evidence[whole].count(verdict);
  add_evidence(evidence, whole, dtypes_of(the_case), verdict);
  for (const std::string& facet : facets_of(lane, the_case))
    evidence[{whole.subject, facet}].count(verdict);
}

}  // namespace tensorvet
