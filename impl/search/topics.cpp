#include "search/topics.hpp"

#include <algorithm>
#include <set>

#include "case/expect.hpp"
#include "case/fused_kernel.hpp"
#include "triage/conditions.hpp"

namespace tensorvet {
namespace {

Topic whole_topic(const Task& task, bool is_backward) {
  if (task.property->subject == Subject::refusals) return {task.subject, Topic::kRefusals};
  return {task.subject, is_backward ? Topic::kGradient : ""};
}

// Of the project's own specs, whose dtypes and outputs no backend has declared.
bool draws_samples(const Task& task) {
  return task.property->subject == Subject::kernels && !task.domain.kernel;
}

// The listed values that the case has, and the backend's hooks that it calls.
std::set<std::string> facets_of(const Task& task, const Case& the_case) {
  std::set<std::string> facets;

  for (const Step& step : the_case.steps) {
    if (std::ranges::count(task.domain.backend->steps, step.op, &StepSupport::name) > 0)
      facets.insert(step.op);
  }
  if (task.listed_values.empty()) return facets;
  const Step& step = the_case.steps.front();
  const Attributes attributes = step.body
                                    ? step.body->fixed_symbols()
                                    : CaseTypes(the_case, Knowledge::full).attributes_of(step);
  for (const auto& [name, value] : task.listed_values) {
    if (attributes.has(name) && is_among(*attributes.find(name), {value}))
      facets.insert(formatted("{}={}", name, value));
  }
  return facets;
}

}  // namespace

Topic topic_of(const Task& task, const Case& the_case) {
  Topic topic = whole_topic(task, !the_case.steps.empty() && the_case.steps.back().runs_backward());
  // One task draws the sequences of several operators.
  if (task.property->subject == Subject::calls) topic.subject = subject_of(the_case);
  return topic;
}

void declare(const Task& task, EvidenceByTopic& evidence) {
  using enum Subject;
  const Subject subject = task.property->subject;
  if (subject == calls) return;
  const FusedKernel* kernel = task.domain.kernel.get();
  const Topic whole =
      whole_topic(task, subject == gradients || (kernel != nullptr && kernel->is_backward));
  evidence[whole].is_declared = true;
  const DTypeSet dtypes = kernel != nullptr ? task.domain.dtypes
                          : subject == operators || subject == gradients
                              ? task.domain.operators.front().dtypes
                              : DTypeSet();
  for (const std::string& dtype : dtypes.names())
    evidence[{whole.subject, whole.part, dtype}].is_declared = true;
  for (const auto& [name, value] : task.listed_values)
    evidence[{whole.subject, formatted("{}={}", name, value)}].is_declared = true;
}

void add_evidence(EvidenceByTopic& evidence, const Task& task, const Case& the_case,
                  const Verdict& verdict) {
  const Topic whole = topic_of(task, the_case);
  // An object may refuse any of its histories.
  if (draws_samples(task) || binding_of(the_case) != nullptr) return evidence[whole].count(verdict);
  add_evidence(evidence, whole, dtypes_of(the_case), verdict);
  for (const std::string& facet : facets_of(task, the_case))
    evidence[{whole.subject, facet}].count(verdict);
}

}  // namespace tensorvet
