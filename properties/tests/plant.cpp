#include "properties/tests/plant.hpp"

#include "device/cpu_device.hpp"
#include "harness/campaign.hpp"
#include "harness/explain.hpp"
#include "properties/registry.hpp"

namespace tensorvet {
namespace {

class FaultyDevice final : public CpuDevice {
 public:
  explicit FaultyDevice(DeviceFault fault) : fault_(std::move(fault)) {}

  void run(const OperatorCall& call) override {
    CpuDevice::run(call);
    if (fault_) fault_(call);
  }

 private:
  DeviceFault fault_;
};

class FaultyBackend final : public Backend {
 public:
  explicit FaultyBackend(const Plant& plant)
      : inner_(std::make_unique<FaultyDevice>(plant.on_device), plant.for_state),
        fault_(plant.on_outcome) {}

  const Capabilities& capabilities() const override { return inner_.capabilities(); }

  Outcome run(const Case& the_case) override {
    Outcome outcome = inner_.run(the_case);
    if (fault_ && !outcome.fault) fault_(the_case, outcome.values);
    return outcome;
  }

 private:
  Interpreter inner_;
  OutcomeFault fault_;
};

}  // namespace

std::unique_ptr<Backend> faulty_backend(const Plant& plant) {
  return std::make_unique<FaultyBackend>(plant);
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
