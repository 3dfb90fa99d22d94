#include <cmath>

#include "data/tree_cursor.hpp"
#include "formats/java_stream.hpp"
#include "formats/scala_states.hpp"
#include "harness/updater_steps.hpp"
#include "properties/tests/plant_state.hpp"

// The laws of state must be able to fail. Each fault here is one that a real library has had, or a
// near relative.

namespace tensorvet {
namespace {

Updater& updater_in(const Value& value) {
  return *std::any_cast<std::shared_ptr<Updater>>(std::get<Handle>(value).object);
}

TEST(PlantedStateFaults, NullStatesThatAreCountedAndNotWritten) {
  const auto save = [](const StepCall& call) -> StepValues {
    const Updater& updater = call.object<Updater>(0);
    if (!updater.optimizer().slots.empty()) return run_rightly(call);
    return {write_to_memory([&](ByteSink& out) {
      JavaStreamWriter(out, sizeof(int32_t)).put_size(updater.states().size(), "the count");
    })};
  };
  expect_one_finding(instead_of("SaveStates", save), law("optimizer_resume"),
                     {"CreateUpdater(rule=\"sgd\")", "it counted null states"});
}

TEST(PlantedStateFaults, StepCountsThatACheckpointLoses) {
  const auto load = [](const StepCall& call) {
    StepValues outputs = run_rightly(call);
    KeyStates states = updater_in(outputs.front()).states();
    for (auto& [key, state] : states) state.steps = 0;
    updater_in(outputs.front()).set_states(states);
    return outputs;
  };
  expect_finding(instead_of("LoadCheckpoint", load), law("optimizer_resume"),
                 "after the same history");
}

TEST(PlantedStateFaults, ARandomStreamThatACheckpointRestarts) {
  const auto load = [](const StepCall& call) {
    StepValues outputs = run_rightly(call);
    Updater restarted(updater_in(outputs.front()).optimizer());
    restarted.set_states(updater_in(outputs.front()).states());
    updater_in(outputs.front()) = restarted;
    return outputs;
  };
  expect_finding(instead_of("LoadCheckpoint", load), law("optimizer_resume"),
                 "needs: rule=\"sgld\"");
}

TEST(PlantedStateFaults, MasterWeightsThatALoadNarrows) {
  const auto load = [](const StepCall& call) {
    StepValues outputs = run_rightly(call);
    const Updater& updater = updater_in(outputs.front());
    for (const auto& [key, state] : updater.states()) {
      if (state.tensors.size() == updater.optimizer().slots.size()) continue;
      const Tensor& master = state.tensors.back();
      const Tensor narrow = Tensor::from_reals(DType::float16, master.dims(), master.reals());
      master.assign(Tensor::from_reals(DType::float32, master.dims(), narrow.reals()));
    }
    return outputs;
  };
  expect_finding(instead_of("LoadCheckpoint", load), law("optimizer_resume", DType::float16),
                 "master_weights=1");
}

TEST(PlantedStateFaults, ACopyThatSharesItsState) {
  const auto copy = [](const StepCall& call) {
    StepValues outputs = run_rightly(call);
    const_cast<KeyStates&>(updater_in(outputs.front()).states()) = call.object<Updater>(0).states();
    return outputs;
  };
  expect_finding(instead_of("CopyUpdater", copy), law("optimizer_resume"),
                 "after the same history");
}

TEST(PlantedStateFaults, ASaveThatClearsTheState) {
  const auto save = [](const StepCall& call) {
    StepValues outputs = run_rightly(call);
    call.object<Updater>(0) = Updater(call.object<Updater>(0).optimizer());
    return outputs;
  };
  expect_finding(instead_of("SaveStates", save), law("optimizer_resume"), "after the same history");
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
  expect_finding(instead_of("SaveStates", save), law("optimizer_resume"), "is 0, but variance_");
}

TEST(PlantedStateFaults, AStepCountThatPassesThroughAFloat) {
  const auto load = [](const StepCall& call) {
    StepValues outputs = run_rightly(call);
    KeyStates states = updater_in(outputs.front()).states();
    for (auto& [key, state] : states) state.steps = std::llround(static_cast<float>(state.steps));
    updater_in(outputs.front()).set_states(states);
    return outputs;
  };
  expect_finding(instead_of("LoadCheckpoint", load), law("optimizer_resume"),
                 "after the same history");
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
    EXPECT_NE(findings_for(instead_of("CreateUpdater", create), law("optimizer_values")), Strings{})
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
  expect_finding(instead_of("Update", update), law("optimizer_values"), "needs: rule=\"adam\"\n");
}

TEST(PlantedStateFaults, EmptyOffsetsThatAreLeftOutAndAlwaysRead) {
  const auto load = [](const StepCall& call) {
    StepValues outputs = run_rightly(call);
    if (StepCall{call.step, outputs}.object<TreeCursor>(0).offsets().empty())
      fail("the blob has no tensor");
    return outputs;
  };
  expect_one_finding(
      instead_of("LoadCursor", load), law("cursor_resume"),
      {"CreateTreeCursor(fields=[\"a\"])\n    blob_1 = SaveCursor", "the blob has no tensor"});
}

TEST(PlantedStateFaults, NestedOffsetsThatALoadForgets) {
  const auto load = [](const StepCall& call) -> StepValues {
    const StepValues loaded = run_rightly(call);
    const TreeCursor& cursor = StepCall{call.step, loaded}.object<TreeCursor>(0);
    Dims offsets = cursor.offsets();
    if (offsets.size() > 2) offsets.back() = 0;
    return {handle_of(TreeCursor(cursor.tree(), offsets))};
  };
  expect_finding(instead_of("LoadCursor", load), law("cursor_resume"), "cursor_resume-state-");
}

TEST(PlantedStateFaults, OffsetsOfWhichOnlyOneByteIsRead) {
  const auto load = [](const StepCall& call) -> StepValues {
    const StepValues loaded = run_rightly(call);
    const TreeCursor& cursor = StepCall{call.step, loaded}.object<TreeCursor>(0);
    Dims offsets = cursor.offsets();
    for (int64_t& offset : offsets) offset %= 128;
    return {handle_of(TreeCursor(cursor.tree(), offsets))};
  };
  expect_finding(instead_of("LoadCursor", load), law("cursor_resume"), "batch_size=150");
}

TEST(PlantedStateFaults, AShuffleThatDoesNotSort) {
  const auto shuffle = [](const StepCall& call) {
    return run_with(call, {{"sort_by_field_idx", int64_t{-1}}});
  };
  expect_finding(instead_of("SortAndShuffle", shuffle), law("cursor_resume", DType::int32),
                 "from the wrong window");
}

TEST(PlantedStateFaults, ALastShortBatchThatIsDropped) {
  const auto read = [](const StepCall& call) {
    return run_with(call, {{"enforce_batch_size", int64_t{1}}});
  };
  expect_finding(instead_of("ReadNextBatch", read), law("cursor_resume"),
                 "has shape [0], expected [1]");
}

// The fault of safetensors 0.8.0.
TEST(PlantedStateFaults, AColumnMajorMatrixThatIsSavedAsItLies) {
  const auto save = [](const StepCall& call) {
    StepValues inputs(call.inputs.begin(), call.inputs.end());
    for (Value& input : inputs) {
      auto* x = std::get_if<Tensor>(&input);
      if (x == nullptr || x->rank() != 2 || x->size() == 0 || x->strides() != Dims{1, x->dims()[0]})
        continue;
      *x = Tensor(x->dtype(), x->dims(), {x->dims()[1], 1}, x->offset(), x->storage());
    }
    return run_state_step(call.step, inputs);
  };
  expect_finding(instead_of("Save", save), law("tensor_round_trip"), "but was saved as");
}

TEST(PlantedStateFaults, AConversionThatDropsNegativeZero) {
  const auto convert = [](const StepCall& call) {
    const auto& dense = call.only_input<Tensor>();
    std::vector<uint64_t> bits = dense.bits();
    std::ranges::replace(bits, kFloat32.encode(-0.0), 0);
    return run_state_step(call.step,
                          StepValues{Tensor::from_bits(dense.dtype(), dense.dims(), bits)});
  };
  expect_finding(instead_of("ToSparse", convert), law("tensor_round_trip"),
                 "is 0, but was converted from -0.0");
}

}  // namespace
}  // namespace tensorvet
