#include "properties/tests/planted/plant.hpp"

#include "properties/registry.hpp"
#include "search/campaign/campaign.hpp"
#include "triage/explain.hpp"

namespace tensorvet {

std::unique_ptr<Backend> faulty_backend(const Plant& plant) {
  const auto kernel = [fault = plant.on_device](const OperatorCall& call) {
    faulty::run_rightly(call);
    if (fault) fault(call);
  };
  return faulty::altered_reference(
      {.kernel = kernel, .state = plant.for_state, .spoil = plant.on_outcome});
}

Results results_for(const Plant& plant, const Selection& selection, uint64_t cases, int jobs) {
  Results results = run_campaign(all_properties(), [&] { return faulty_backend(plant); },
                                 {.selection = selection, .cases = cases, .jobs = jobs});
  EXPECT_EQ(results.error, "");
  return results;
}

Strings findings_for(const Plant& plant, const Selection& selection, int jobs) {
  const Results results = results_for(plant, selection, plant.cases, jobs);
  Strings texts;
  for (Finding& finding : distinct_findings(results.findings)) {
    finding.cases = 1;
    texts.push_back(explain_finding(finding));
  }
  return texts;
}

void expect_one_finding(const Plant& plant, const Selection& selection, const Strings& phrases) {
  const Strings findings = findings_for(plant, selection);
  ASSERT_EQ(findings.size(), 1U) << joined(findings, "\n");
  for (const std::string& phrase : phrases) EXPECT_TRUE(contains(findings.front(), phrase));
}

}  // namespace tensorvet
