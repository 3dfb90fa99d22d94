#include "backends/testing/alteration.hpp"

#include <algorithm>

#include "runner/cpu_device.hpp"

namespace tensorvet::faulty {
namespace {

class AlteredDevice final : public CpuDevice {
 public:
  explicit AlteredDevice(Kernel kernel) : kernel_(std::move(kernel)) {}

  void run(const OperatorCall& call) override { kernel_ ? kernel_(call) : CpuDevice::run(call); }

 private:
  Kernel kernel_;
};

class AlteredReference final : public Backend {
 public:
  AlteredReference(Alteration alteration, std::optional<Capabilities> offered)
      : alteration_(std::move(alteration)),
        right_(std::make_unique<CpuDevice>()),
        altered_(std::make_unique<AlteredDevice>(alteration_.kernel), alteration_.state),
        capabilities_(std::move(offered).value_or(right_.capabilities())) {
    if (alteration_.same_bits.empty()) return;
    std::vector<OperatorSupport>& all = capabilities_.operators;
    all.insert(all.begin(), {.op = std::string(alteration_.op),
                             .dtypes = kAllDTypes,
                             .same_bits = alteration_.same_bits});
  }

  const Capabilities& capabilities() const override { return capabilities_; }

  Outcome run(const Case& the_case) override {
    if (alteration_.applies && !alteration_.applies(the_case)) return right_.run(the_case);
    Case rewritten = the_case;
    if (alteration_.rewrite) alteration_.rewrite(rewritten);
    Outcome outcome = altered_.run(rewritten);
    if (alteration_.spoil && !outcome.values.empty()) alteration_.spoil(the_case, outcome.values);
    return outcome;
  }

 private:
  Alteration alteration_;
  Interpreter right_;
  Interpreter altered_;
  Capabilities capabilities_;
};

}  // namespace

std::unique_ptr<Backend> altered_reference(Alteration alteration,
                                           std::optional<Capabilities> offered) {
  return std::make_unique<AlteredReference>(std::move(alteration), std::move(offered));
}

Alteration in_kernel(std::string_view op, Kernel kernel) {
  const auto is_forward = [op](const Step& step) { return step.op == op && !step.runs_backward(); };
  return {.op = op,
          .applies =
              [=](const Case& the_case) {
                return the_case.refusal.empty() && the_case.property != "fused_kernels" &&
                       std::ranges::any_of(the_case.steps, is_forward) &&
                       std::ranges::none_of(the_case.steps, &Step::runs_backward);
              },
          .kernel =
              [op, kernel = std::move(kernel)](const OperatorCall& call) {
                call.op.name == op ? kernel(call) : run_rightly(call);
              }};
}

Alteration in_step(std::string_view property, std::string_view step,
                   std::function<StepValues(const StepCall&)> run) {
  return {.property = property,
          .state = [step, run = std::move(run)](const Step& given, std::span<const Value> inputs) {
            return given.op == step ? run({given, inputs}) : run_state_step(given, inputs);
          }};
}

void run_rightly(const OperatorCall& call) { host_device().run(call); }

void run_with(const OperatorCall& call, const Attributes& changes) {
  run_rightly({call.op, changes.over(call.attributes), call.inputs, call.outputs});
}

void run_with(const OperatorCall& call, size_t position, const Tensor& input) {
  std::vector<std::optional<Tensor>> inputs(call.inputs.begin(), call.inputs.end());
  inputs[position] = input;
  run_rightly({call.op, call.attributes, inputs, call.outputs});
}

StepValues run_rightly(const StepCall& call) { return run_state_step(call.step, call.inputs); }

StepValues run_with(const StepCall& call, const Attributes& changes) {
  Step step = call.step;
  step.attributes = changes.over(step.attributes);
  return run_state_step(step, call.inputs);
}

}  // namespace tensorvet::faulty
