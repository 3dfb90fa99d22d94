#include "properties/registry.hpp"
#include "properties/tests/planted/plant_state.hpp"
#include "state/mxnet/executor_steps.hpp"

// The properties of symbols and executors must be able to fail. Shrinking is slow here, and other
// tests cover it, so these only look for a failing case.

namespace tensorvet {
namespace {

void expect_failure(const Plant& plant, const char* name, std::string_view phrase) {
  const Property& property = property_named(all_properties(), name);
  const std::unique_ptr<Backend> backend = faulty_backend(plant);
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SeededChoices choices(seed);
    const Verdict verdict = property.check(
        property.generate(choices, property.narrowed(Domain::everything())), *backend);
    if (verdict.failure && contains(verdict.failure->summary, phrase)) return;
  }
  ADD_FAILURE() << "no case failed with: " << phrase;
}

Plant saving_with(std::string from, std::string to) {
  return instead_of(
      "SaveSymbol",
      [from = std::move(from), to = std::move(to)](const StepCall& call) -> StepValues {
        std::string text(text_of(std::get<Bytes>(run_rightly(call)[0])));
        if (const size_t at = text.find(from); at != std::string::npos)
          text.replace(at, from.size(), to);
        return {Bytes(text.begin(), text.end())};
      });
}

void clear(const Tensor& tensor) { tensor.assign(std::vector<uint64_t>(tensor.size())); }

TEST(PlantedExecutorFaults, AFileThatLosesItsShapeMode) {
  expect_failure(saving_with(R"("is_np_shape": ["int", 1])", R"("is_np_shape": ["int", 0])"),
                 "symbol_round_trip", "but was saved with");
  expect_failure(saving_with("(-1, ", "(0, "), "executor_modes", "NumPy's shapes");
}

TEST(PlantedExecutorFaults, AKernelThatCannotRunInPlace) {
  const auto fault = [](const OperatorCall& call) {
    if (call.runs_in_place(0)) clear(call.output());
  };
  expect_failure({.on_device = fault, .for_state = nullptr}, "executor_modes",
                 "but without the memory plan");
}

TEST(PlantedExecutorFaults, AGradientThatIsLostWhereAValueIsReadTwice) {
  const auto apply = [](const StepCall& call) {
    const Strings& inputs = call.step.inputs;
    if (inputs.size() != 2 || inputs[0] != inputs[1]) return run_rightly(call);
    const Symbol blocked = Symbol::apply("BlockGrad", "blocked", {call.object<Symbol>(1)});
    return run_state_step(call.step, StepValues{call.inputs[0], handle_of(blocked)});
  };
  expect_failure(instead_of("Apply", apply), "executor_modes", "but step by step");
}

TEST(PlantedExecutorFaults, ASplitThatLosesAnInput) {
  const auto bind = [](const StepCall& call) {
    StepValues executor = run_rightly(call);
    if (call.step.attributes.has("group2ctx"))
      clear(StepCall{call.step, executor}
                .object<ExecutorInCase>(0)
                .executor.arrays()[0]
                .array.on_device());
    return executor;
  };
  expect_failure(instead_of("Bind", bind), "executor_modes", "but split over two contexts");
}

TEST(PlantedExecutorFaults, AReshapeThatCopies) {
  const auto reshape = [](const StepCall& call) {
    StepValues reshaped = run_rightly(call);
    const Executor& executor = StepCall{call.step, reshaped}.object<ExecutorInCase>(0).executor;
    DeviceArray& data = const_cast<BoundArray&>(executor.arrays()[0]).array;
    data = DeviceArray(data.context(), data.read());
    return reshaped;
  };
  expect_failure(instead_of("ReshapeExecutor", reshape), "executor_sequences",
                 "data should share memory");
}

TEST(PlantedExecutorFaults, ADisposeThatDoesNothing) {
  const auto dispose = [](const StepCall& call) { return StepValues{call.inputs[0]}; };
  expect_failure(instead_of("Dispose", dispose), "executor_sequences", "should be refused");
}

}  // namespace
}  // namespace tensorvet
