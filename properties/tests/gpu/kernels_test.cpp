// The project's CUDA kernels, on the CPU.

#include "backends/built_in.hpp"
#include "gpu/devices.hpp"
#include "properties/registry.hpp"
#include "properties/state/round_trip.hpp"
#include "properties/tests/support.hpp"
#include "runner/cpu_device.hpp"
#include "runner/interpreter.hpp"
#include "search/campaign/campaign.hpp"
#include "triage/explain.hpp"

namespace tensorvet {
namespace {

TEST(Kernels, PassEveryProperty) {
  const Results results =
      run_campaign(all_properties(), [] { return find_built_in_backend(kCudaHostBackend)->make(); },
                   {.cases = 3000, .strict = true});
  EXPECT_EQ(results.error, "");
  EXPECT_GT(results.total.passed, 2800U);
  for (const auto& [op, graphs] : results.wrong_alone)
    ADD_FAILURE() << op << ": " << graphs.example;
  for (const Finding& finding : results.findings) ADD_FAILURE() << explain_finding(finding);
}

TEST(Kernels, RefuseAnIndexThatIsOutOfRange) {
  Interpreter kernels(cuda_host::make_device());
  for (const int64_t index : {3, -4}) {
    const Case gather{.inputs = {{"x", Tensor(DType::float32, {3})}, {"i", list({index})}},
                      .steps = {{"Gather", {}, {"x", "i"}, {"out"}}},
                      .observe = {"out"}};
    EXPECT_EQ(std::get<Refusal>(kernels.run(gather).values.at(0)).message,
              "an index is out of range");
  }
}

// Moves everything as it should, but for what `spoil` does to each tensor that arrives.
class CarelessDevice final : public CpuDevice {
 public:
  explicit CarelessDevice(void (*spoil)(const Tensor&)) : spoil_(spoil) {}

  void run(const OperatorCall& call) override {
    call.output().assign(call.input(0).bits());
    spoil_(call.output());
  }

 private:
  void (*spoil_)(const Tensor&);
};

Strings round_trip_findings(void (*spoil)(const Tensor&)) {
  const Results results = run_campaign(
      all_properties(),
      [&] { return std::make_unique<Interpreter>(std::make_unique<CarelessDevice>(spoil)); },
      {.selection = {.properties = {"device_round_trip"}, .dtypes = {DType::float32}},
       .cases = 500});
  EXPECT_EQ(results.error, "");
  Strings texts;
  for (const Finding& finding : distinct_findings(results.findings))
    texts.push_back(explain_finding(finding));
  return texts;
}

TEST(DeviceRoundTrip, FindsALostSignOfZero) {
  const Strings findings = round_trip_findings([](const Tensor& tensor) {
    std::vector<uint64_t> bits = tensor.bits();
    std::ranges::replace(bits, uint64_t{1} << 31, 0);
    tensor.assign(bits);
  });
  ASSERT_FALSE(findings.empty());
  EXPECT_TRUE(contains(joined(findings), ", after the same history, has -0.0"));
}

TEST(DeviceRoundTrip, FindsStateThatComesBackRounded) {
  Interpreter backend(std::make_unique<CarelessDevice>([](const Tensor& tensor) {
    const Reals rounded = floats(tensor.dims(), tensor.reals(), DType::bfloat16).reals();
    tensor.assign(floats(tensor.dims(), rounded, tensor.dtype()));
  }));
  Case moved{.property = "device_round_trip", .inputs = {{"w", floats({1}, {1})}}};
  for (const Step& step :
       std::vector<Step>{{"CreateUpdater", {{"rule", "adam"}}, {}, {"updater"}},
                         {"Update", {}, {"updater", "w", "w"}, {"w1"}},
                         {"ToDevice", {}, {"updater"}, {"there"}},
                         {"ToHost", {}, {"there"}, {"back"}},
                         {"GetState", {}, {"updater"}, {"mean", "variance"}},
                         {"GetState", {}, {"back"}, {"mean_back", "variance_back"}}}) {
    add_observed_step(moved, step);
  }
  const Verdict verdict = device_round_trip().check(moved, backend);
  EXPECT_TRUE(contains(verdict.failure.value_or(Failure{}).summary, "mean_back"));
}

}  // namespace
}  // namespace tensorvet
