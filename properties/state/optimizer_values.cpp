#include <cmath>
#include <map>

#include "judge/compare.hpp"
#include "judge/judge.hpp"
#include "judge/picture.hpp"
#include "ops/draw/draw.hpp"
#include "ops/draw/values.hpp"
#include "properties/registry.hpp"
#include "properties/state/draw_optimizer.hpp"
#include "properties/state/round_trip.hpp"
#include "state/optimizers/steps.hpp"

namespace tensorvet {
namespace {

// A larger parameter gets one update.
constexpr int64_t kMaxElementsInLongRun = 2000;

// Makes drawn values a state that training could have left: a mean square is at least the square
// of the mean.
void make_reachable(Case& the_case, const Optimizer& optimizer) {
  const std::span state = std::span(the_case.inputs).last(optimizer.slots.size());
  for (size_t slot = 0; slot < state.size(); ++slot) {
    const std::string_view name = optimizer.slots[slot];
    if (name != "variance" && name.find("square") == std::string_view::npos) continue;
    Tensor& tensor = state[slot].tensor;
    std::vector<double> values = tensor.reals();
    const std::vector<double> means =
        optimizer.centered ? state[1].tensor.reals() : std::vector<double>(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = std::abs(values[i]) + 2 * means[i] * means[i];
    tensor = Tensor::from_reals(tensor.dtype(), tensor.dims(), values);
  }
}

Case draw_update_case(Choices& choices, const Domain& domain) {
  const Key key = draw_keys(choices, 1).front();
  const Attributes settings = draw_settings(choices, {&key, 1}, domain);
  const Optimizer optimizer(settings);
  const DType dtype = draw_dtype(choices, kDTypeQuestion, domain.dtypes & kFloats);
  const Dims dims = Draw(choices, dtype).shape();
  const Strings state = state_names_of(optimizer, dtype);
  const bool has_master = state.size() > optimizer.slots.size();

  Case the_case;
  std::string updater = "updater";
  add_observed_step(the_case, {"CreateUpdater", settings, {}, {updater}});
  add_drawn_input(choices, the_case, "w0", dtype, dims);
  const Attributes keyed{{"key", int64_t{key}}};
  if (domain.offers("SetState") && choices.chance("mid-training", 50)) {
    Step step{"SetState", keyed, {updater}, {"trained"}};
    step.attributes.set(
        "steps", choices.pick("steps so far", std::array<int64_t, 5>{1, 2, 5, 1000, 1 << 24}));
    for (size_t i = 0; i < state.size(); ++i) {
      const Choices::Scope scope(choices, 8 + i);
      if (i == optimizer.slots.size()) make_reachable(the_case, optimizer);
      step.inputs.push_back(add_drawn_input(choices, the_case, state[i] + "0",
                                            has_master ? DType::float32 : dtype, dims));
    }
    if (!has_master) make_reachable(the_case, optimizer);
    updater = step.outputs.front();
    add_observed_step(the_case, step);
  }
  const size_t updates = element_count(dims) > kMaxElementsInLongRun
                             ? 1
                             : 1 + choices.weighted("updates", {4, 3, 2, 1});
  for (size_t i = 1; i <= updates; ++i) {
    const Choices::Scope scope(choices, i - 1);
    const std::string gradient = formatted("g{}", i);
    draw_gradient(choices, the_case, gradient, optimizer, dtype, dims, domain);
    Step step{"Update", keyed, {updater, formatted("w{}", i - 1), gradient}, {formatted("w{}", i)}};
    for (const std::string& slot : state) step.outputs.push_back(formatted("{}{}", slot, i));
    add_observed_step(the_case, step);
  }
  the_case.variant = choices.upto("variant", 255);
  return the_case;
}

// Follows each updater of a case, with the backend's own results in place of the reference's. So
// each update is judged alone, and the bounds stay tight however long the run.
class UpdateJudge {
 public:
  std::optional<Failure> check(const Trace& trace, const Step& step) {
    const std::vector<Value> inputs = trace.inputs_of(step);
    const StepCall call{step, inputs};
    if (step.op == "Update") return check_update(trace, call);
    if (step.op == "CreateUpdater") {
      updaters_[step.outputs.front()] = std::make_shared<Updater>(Optimizer(step.attributes));
    } else if (step.op == "SetState") {
      updater_of(call)->set_states(arguments_of_set_state(call));
      updaters_[step.outputs.front()] = updater_of(call);
    } else if (step.op == "Sparse") {
      require_valid(trace, step);
    } else {
      fail("optimizer_values has no {} step", step.op);
    }
    return expect_success(trace, step);
  }

  void count_into(Verdict& verdict) const {
    verdict.judged_elements = judged_;
    verdict.undetermined_elements = undetermined_;
    verdict.vacuous = zeros_would_pass_;
  }

 private:
  std::shared_ptr<Updater> updater_of(const StepCall& call) const {
    const auto found =
        call.inputs.empty() ? updaters_.end() : updaters_.find(call.step.inputs.front());
    if (found == updaters_.end()) call.reject_input(0);
    return found->second;
  }

  std::optional<Failure> check_update(const Trace& trace, const StepCall& call) {
    const auto [key, weight, gradient] = arguments_of_update(call);
    const Update update = updater_of(call)->begin_update(key, weight, gradient);
    const std::vector<ReferenceTensor> expected = update.expected();
    const Strings& names = call.step.outputs;
    if (names.size() != expected.size()) {
      fail("optimizer_values needs all {} outputs of Update: the weight, then its state",
           expected.size());
    }
    // The state first: a fault there spoils the weight too.
    for (size_t i = names.size(); i-- > 0;) {
      const Value& actual = trace.output(call.step, i);
      if (auto failure = compare_type(names[i], expected[i].dtype, expected[i].dims, actual))
        return std::move(*failure).about(names[i], expected[i]);
      const auto& tensor = std::get<Tensor>(actual);
      const auto passing_over_nan = [&] { return update.expected({.reading = {1}})[i]; };
      if (auto failure = compare_values(names[i], expected[i], tensor, passing_over_nan))
        return failure;
      update.targets[i].assign(tensor);
    }
    return std::nullopt;
  }

  std::optional<Failure> compare_values(const std::string& name, const ReferenceTensor& expected,
                                        const Tensor& actual,
                                        const std::function<ReferenceTensor()>& other_reading) {
    Comparison comparison = compare_elements(expected, actual);
    // All that the rules leave open is what a maximum makes of NaN.
    if (comparison.worst == Difference::conventional) {
      const auto usual = element_differences(expected, actual);
      const auto other = element_differences(other_reading(), actual);
      for (size_t i = 0; i < usual.size() && !comparison.is_wrong(); ++i) {
        if (usual[i] != Difference::conventional ||
            is_within_bound(other[i].value_or(Difference::none)))
          continue;
        comparison.worst = Difference::gross;
        comparison.position = static_cast<int64_t>(i);
      }
    }
    undetermined_ += comparison.undetermined;
    judged_ += actual.size() - comparison.undetermined;
    zeros_would_pass_ = zeros_would_pass_ && comparison.zeros_would_pass;
    if (comparison.worst == Difference::none) return std::nullopt;
    const Kind kind = !comparison.is_wrong()                   ? Kind::convention
                      : comparison.worst == Difference::slight ? Kind::accuracy
                                                               : Kind::value;
    return Failure{.kind = kind,
                   .summary = describe_difference(name, expected, actual, comparison),
                   .picture = picture_of(name, expected, actual)}
        .about(name, expected);
  }

  std::map<std::string, std::shared_ptr<Updater>> updaters_;
  uint64_t judged_ = 0;
  uint64_t undetermined_ = 0;
  bool zeros_would_pass_ = true;
};

Verdict check_update_case(const Case& the_case, Backend& backend) {
  UpdateJudge judge;
  Verdict verdict = check_each_step(the_case, backend, [&](const Trace& trace, const Step& step) {
    return judge.check(trace, step);
  });
  judge.count_into(verdict);
  return verdict;
}

}  // namespace

Property optimizer_values() {
  return {.name = "optimizer_values",
          .claim = "an update gives the reference's weight and state, within a derived bound",
          .subject = Subject::state,
          .dtypes = kFloats,
          .hooks = "Update CreateUpdater",
          .draw = draw_update_case,
          .check = check_update_case,
          .share = 4};
}

}  // namespace tensorvet
