#include <algorithm>
#include <cmath>

#include "ops/draw/values.hpp"
#include "properties/operators/draw_layout.hpp"
#include "properties/registry.hpp"
#include "properties/state/draw_optimizer.hpp"
#include "properties/state/objects/interruptions.hpp"
#include "properties/state/round_trip.hpp"
#include "triage/cause.hpp"

namespace tensorvet {
namespace {

// Schedules, warm-ups and averages change their ways after round numbers of steps.
constexpr std::array<Band, 6> kStepsInARow{
    {{0, 0, 400}, {1, 3, 300}, {4, 12, 200}, {13, 40, 70}, {100, 130, 12}, {1000, 1100, 1}}};

// Some optimizers take only matrices, or only sparse gradients.
enum class Parameters : uint8_t { vectors, matrices, any };
enum class Gradients : uint8_t { dense, sparse, either };

class HistoryDrawer {
 public:
  HistoryDrawer(Choices& choices, const Domain& domain)
      : choices_(choices),
        domain_(domain),
        count_(1 + choices.weighted("parameters", {4, 4, 2})),
        gradients_(static_cast<Gradients>(choices.weighted("gradients", {16, 2, 1}))) {}

  Case draw() {
    create();
    const size_t stretches = 1 + choices_.weighted("interruptions", {5, 3, 1});
    for (size_t i = 0; i < stretches; ++i) {
      for (size_t left = std::array{1, 2, 0}[choices_.weighted("steps before it", {5, 3, 1})];
           left > 0; --left)
        train();
      draw_interruption(choices_, case_);
    }
    for (size_t left = 1 + choices_.weighted("steps after them", {1, 2}); left > 0; --left) train();
    return std::move(case_);
  }

 private:
  DType draw_a_dtype() {
    const DTypeSet offered = domain_.dtypes & kFloats;
    const bool is_usual = offered.contains(DType::float32) && !choices_.chance("another dtype", 35);
    return is_usual ? DType::float32 : draw_dtype(choices_, kDTypeQuestion, offered);
  }

  Dims draw_dims(Parameters parameters) {
    const auto rank =
        parameters == Parameters::any
            ? std::array{1, 2, 0, 3, 4}[choices_.weighted(kRankQuestion, {3, 3, 2, 1, 1})]
            : 1 + static_cast<int>(parameters);
    Dims dims(rank);
    for (int64_t& extent : dims) extent = choices_.between(kExtentQuestion, 1, rank > 2 ? 3 : 9);
    if (parameters == Parameters::any && rank > 0 && choices_.chance("empty", 15)) dims.back() = 0;
    return dims;
  }

  Tensor draw_tensor(DType dtype, const Dims& dims) {
    const auto first = 1 + std::ssize(case_.inputs);
    return Tensor::from_bits(
        dtype, dims, draw_values(choices_, dtype, element_count(dims), first, Values::small));
  }

  void create() {
    Step step{"CreateTrainer"};
    if (domain_.binding.empty()) step.attributes = draw_settings(choices_, {}, domain_);
    const auto parameters = static_cast<Parameters>(choices_.weighted("shapes", {1, 3, 5}));
    const DType dtype = draw_a_dtype();
    Dims frozen;
    for (size_t i = 0; i < count_; ++i) {
      const Choices::Scope scope(choices_, i);
      const DType own = i > 0 && choices_.chance("a dtype of its own", 10) ? draw_a_dtype() : dtype;
      Tensor weight = draw_tensor(own, draw_dims(parameters));
      if (choices_.chance("view", 15))
        weight = draw_layout(choices_, weight, false, Limits::Layouts::no_negative_strides);
      case_.inputs.push_back({step.inputs.emplace_back(formatted("w{}", i)), weight});
      if (i > 0 && choices_.chance("frozen", 20)) frozen.push_back(static_cast<int64_t>(i));
    }
    if (!frozen.empty()) step.attributes.set("frozen", frozen);
    if (choices_.chance("in groups", 25)) {
      const auto first = choices_.between("first group", 1, static_cast<int64_t>(count_));
      Dims sizes{first, static_cast<int64_t>(count_) - first};
      std::erase(sizes, 0);
      step.attributes.set("groups", sizes);
    }
    for (const int64_t i : frozen) is_late_[i] = true;
    add_observed_step(case_, draw_creation(choices_, domain_, std::move(step)));
  }

  // The first rows of a sparse one are absent.
  Tensor draw_gradient_of(const Tensor& weight, bool is_sparse) {
    Tensor gradient = draw_tensor(weight.dtype(), weight.dims());
    Reals values = gradient.reals();
    if (values.empty()) return gradient;
    if (is_sparse && weight.rank() > 0) {
      const int64_t rows = weight.dims().front();
      std::fill_n(values.begin(),
                  choices_.between("absent rows", 0, rows - 1) * (weight.size() / rows), 0);
    }
    // A gradient scaler skips such a step.
    if (choices_.chance("an overflow", 2)) values.back() = HUGE_VAL;
    return Tensor::from_reals(weight.dtype(), weight.dims(), values);
  }

  void train() {
    const size_t number = case_.steps.size();
    Step step{"Train", {}, {kObject}};
    const auto times =
        static_cast<int64_t>(1 + choices_.banded("times", kStepsInARow, kStepsInARow.back().high));
    if (times > 1) step.attributes.set("times", times);
    const bool is_sparse = gradients_ == Gradients::either ? choices_.chance("sparse", 50)
                                                           : gradients_ == Gradients::sparse;
    if (is_sparse) step.attributes.set("sparse", 1);
    for (size_t i = 0; i < count_; ++i) {
      const Choices::Scope scope(choices_, count_ + i);
      step.outputs.push_back(formatted("w{}_{}", i, number));
      const bool is_absent =
          choices_.chance("no gradient", 12) || (is_late_[i] && !choices_.chance("thawed", 30));
      step.inputs.push_back(is_absent ? "" : formatted("g{}_{}", i, number));
      if (is_absent) continue;
      is_late_[i] = false;
      case_.inputs.push_back(
          {step.inputs.back(), draw_gradient_of(case_.inputs[i].tensor, is_sparse)});
    }
    add_observed_step(case_, std::move(step));
  }

  Choices& choices_;
  const Domain& domain_;
  size_t count_;
  Gradients gradients_;
  std::array<bool, 3> is_late_{};
  Case case_;
};

// One NaN is as good as another.
Value with_plain_nans(const Value& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr) return value;
  Reals values = tensor->reals();
  std::ranges::replace_if(values, [](double x) { return std::isnan(x); }, NAN);
  return Tensor::from_reals(tensor->dtype(), tensor->dims(), values);
}

bool has_moved(const Value& before, const Value& after) {
  const auto* old = std::get_if<Tensor>(&before);
  const auto* now = std::get_if<Tensor>(&after);
  return old != nullptr && now != nullptr &&
         !std::ranges::equal(old->reals(), now->reals(),
                             [](double a, double b) { return a == b || !std::isfinite(b); });
}

// A count that is lost may decide nothing for thousands of steps.
std::optional<Failure> compare_declared(const StateLines& straight, const StateLines& given) {
  for (const auto& [name, value] : straight) {
    const auto other = given.find(name);
    if (name.find("._") != std::string::npos || (other != given.end() && other->second == value))
      continue;
    return Failure{
        Kind::state,
        formatted("the parameters agree so far, but the state at the end has {}, "
                  "and without the interruption {}",
                  other == given.end() ? "no " + name
                                       : formatted("{} = {}", name, shown_value(other->second)),
                  shown_value(value)),
        std::string(kOnlyInItsState)};
  }
  return std::nullopt;
}

Verdict compare_training(const Case& interrupted, const Observations& straight,
                         const Observations& given) {
  Verdict verdict{.vacuous = true};
  std::vector<Value> weights;
  for (const std::string& name : interrupted.steps.front().inputs)
    weights.emplace_back(interrupted.find_input(name)->tensor);
  bool was_interrupted = false;
  bool has_gone_on = false;
  for (const Step& step : interrupted.steps) {
    if (is_an_interruption(step)) {
      was_interrupted = true;
      has_gone_on = false;
    }
    if (step.op != "Train") continue;
    has_gone_on = was_interrupted;
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const std::string& name = step.outputs[i];
      verdict.failure =
          compare_exactly(name, with_plain_nans(straight.at(name)), with_plain_nans(given.at(name)),
                          "and without the interruption");
      if (verdict.failure) return verdict;
      if (was_interrupted && has_moved(weights.at(i), given.at(name))) verdict.vacuous = false;
      weights[i] = given.at(name);
    }
  }
  if (has_gone_on)
    verdict.failure =
        compare_declared(state_lines(straight.at(kFinalState)), state_lines(given.at(kFinalState)));
  return verdict;
}

Verdict check_trainer(const Case& the_case, Backend& backend) {
  require_a_history(the_case, "CreateTrainer", "Train");
  const Strings& weights = the_case.steps.front().inputs;
  for (const Step& step : the_case.steps) {
    if (step.op == "Train" && step.outputs.size() != weights.size())
      fail("Train gives each weight");
  }
  for (const std::string& name : weights) {
    if (the_case.find_input(name) == nullptr) fail("CreateTrainer takes only inputs");
  }
  std::vector<Step> steps = the_case.steps;
  steps.push_back(describing("state_dict", kFinalState));
  const Case whole = with_steps(the_case, std::move(steps));
  return judge_interruptions(
      {uninterrupted(whole), [&](const Observations&) -> const Case& { return whole; },
       compare_training},
      backend);
}

}  // namespace

Property trainer_resume() {
  return {
      .name = "trainer_resume",
      .claim = "any optimizer, with its scheduler and scaler, resumes as if it had never stopped",
      .subject = Subject::state,
      .dtypes = kFloats,
      .hooks = "CreateTrainer Train TakeCheckpoint Resume DescribeState",
      .draw = [](Choices& choices,
                 const Domain& domain) { return HistoryDrawer(choices, domain).draw(); },
      .check = check_trainer};
}

}  // namespace tensorvet
