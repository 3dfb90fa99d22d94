#include "properties/tests/planted/plant_state.hpp"
#include "state/optimizers/scala_states.hpp"
#include "state/optimizers/steps.hpp"

// The properties of state must be able to fail. The faulty backend has more such faults.

namespace tensorvet {
namespace {

TEST(PlantedStateFaults, ASaveThatClearsTheState) {
  const auto save = [](const StepCall& call) {
    StepValues outputs = run_rightly(call);
    call.object<Updater>(0) = Updater(call.object<Updater>(0).optimizer());
    return outputs;
  };
  expect_finding(instead_of("SaveStates", save), property("optimizer_resume"),
                 "after the same history");
}

TEST(PlantedStateFaults, AStreamThatLosesAdamsVariance) {
  const auto save = [](const StepCall& call) {
    const Handle copy = handle_of(call.object<Updater>(0));
    const Updater& lossy = *std::any_cast<std::shared_ptr<Updater>>(copy.object);
    for (const auto& [key, state] : lossy.states()) {
      if (lossy.optimizer().rule != Rule::adam) continue;
      std::ranges::fill(state.tensors.at(1).storage()->bytes(), 0);
    }
    return StepValues{write_to_memory([&](ByteSink& out) { write_scala_states(out, lossy); })};
  };
  expect_finding(instead_of("SaveStates", save), property("optimizer_resume"),
                 "is 0, but variance_");
}

TEST(PlantedStateFaults, ASettingThatIsIgnoredOrSlightlyOff) {
  const std::vector<std::pair<std::string, Attribute>> faults{
      {"wd", 0.0}, {"clip", -1.0}, {"lazy", int64_t{0}}, {"beta2", 0.9989}, {"epsilon", 2e-8}};
  for (const auto& fault : faults) {
    const auto create = [&](const StepCall& call) {
      const Attributes settings = Optimizer(call.step.attributes).settings;
      const Attribute* right = settings.find(fault.first);
      const bool is_other_default =
          (fault.first == "beta2" && right != nullptr && *right != Attribute(0.999)) ||
          (fault.first == "epsilon" && right != nullptr && *right != Attribute(1e-8));
      return right == nullptr || is_other_default ? run_rightly(call) : run_with(call, {fault});
    };
    EXPECT_NE(findings_for(instead_of("CreateUpdater", create), property("optimizer_values")),
              Strings{})
        << fault.first;
  }
}

TEST(PlantedStateFaults, ABiasCorrectionThatIsOneStepAhead) {
  const auto update = [](const StepCall& call) -> StepValues {
    const auto [key, weight, gradient] = arguments_of_update(call);
    Update ahead = call.object<Updater>(0).begin_update(key, weight, gradient);
    if (ahead.optimizer.rule == Rule::adam) ++ahead.rates.step;
    ahead.run();
    StepValues outputs;
    for (const Tensor& target : ahead.targets) outputs.emplace_back(target.copy());
    return outputs;
  };
  expect_finding(instead_of("Update", update), property("optimizer_values"),
                 "needs: rule=\"adam\"\n");
}

TEST(PlantedStateFaults, AShuffleThatDoesNotSort) {
  const auto shuffle = [](const StepCall& call) {
    return run_with(call, {{"sort_by_field_idx", int64_t{-1}}});
  };
  expect_finding(instead_of("SortAndShuffle", shuffle), property("cursor_resume", DType::int32),
                 "from the wrong window");
}

}  // namespace
}  // namespace tensorvet
