#include <algorithm>
#include <cmath>

#include "backends/testing/fault.hpp"

namespace tensorvet::faulty {
namespace {

// A backward pass of one step, with the right gradients to be changed.
class Pass {
 public:
  Pass(const Case& the_case, StepValues& values) : case_(the_case), values_(values) {}

  const Step& step() const { return case_.steps.front(); }
  const Tensor& input(size_t position) const {
    return case_.find_input(step().inputs[position])->tensor;
  }
  const Tensor& head() const { return case_.find_input(step().heads.front())->tensor; }

  // Calls `change(i, gradient[i])`, if that input's gradient is wanted.
  template <class Change>
  void change(size_t position, Change change) const {
    const auto name = std::ranges::find(case_.observe, step().gradients[position]);
    if (name == case_.observe.end()) return;
    auto& gradient = std::get<Tensor>(values_[name - case_.observe.begin()]);
    Reals elements = gradient.reals();
    for (size_t i = 0; i < elements.size(); ++i) change(i, elements[i]);
    gradient = Tensor::from_reals(gradient.dtype(), gradient.dims(), elements);
  }

 private:
  const Case& case_;
  StepValues& values_;
};

Alteration in_backward(std::string_view op) {
  return {.op = op, .applies = [op](const Case& the_case) {
            const Step& step = the_case.steps.front();
            return the_case.steps.size() == 1 && step.op == op && step.runs_backward();
          }};
}

Alteration after_backward(std::string_view op, void (*spoil)(const Pass&)) {
  Alteration alteration = in_backward(op);
  alteration.spoil = [spoil](const Case& the_case, StepValues& values) {
    spoil({the_case, values});
  };
  return alteration;
}

// The formula divides by x: product / x, or x / |x|.
void divide_by_the_element(const Pass& pass) {
  const Reals x = pass.input(0).reals();
  pass.change(0, [&](size_t i, double& gradient) { gradient = x[i] == 0 ? NAN : gradient; });
}

void give_a_tie_to_both(const Pass& pass) {
  if (pass.step().inputs.size() != 2 || pass.input(0).dims() != pass.input(1).dims()) return;
  const Reals a = pass.input(0).reals();
  const Reals b = pass.input(1).reals();
  const Reals head = pass.head().reals();
  for (const size_t input : {0, 1})
    pass.change(input,
                [&](size_t i, double& gradient) { gradient = a[i] == b[i] ? head[i] : gradient; });
}

void forget_alpha_in_the_tail(const Pass& pass) {
  const Reals x = pass.input(0).reals();
  pass.change(0, [&](size_t i, double& gradient) {
    if (x.size() > 8 && i >= x.size() / 8 * 8 && x[i] < 0) gradient = 0;
  });
}

// It sums over the leading axes that broadcasting added, and not over those that it stretched.
void sum_only_leading_axes(const Pass& pass) {
  const Tensor& b = pass.input(1);
  const Tensor& head = pass.head();
  if (b.rank() != head.rank() || b.size() >= head.size()) return;
  const Reals elements = head.reals();
  pass.change(1, [&](size_t i, double& gradient) { gradient = elements[i]; });
}

void spread_over_a_skipped_row(const Pass& pass) {
  const Tensor& x = pass.input(0);
  if (x.rank() == 0 || x.size() == 0 || x.dims().front() != 2 || pass.head().dims().front() != 1)
    return;
  const Strings& inputs = pass.step().inputs;
  if (inputs.size() < 5 || inputs[4].empty() ||
      std::ranges::count(pass.input(4).integers(), 2) == 0)
    return;
  Reals seen;
  pass.change(0, [&](size_t i, double& gradient) {
    seen.push_back(gradient);
    if (const size_t row = x.size() / 2; i >= row && gradient == 0) gradient = seen[i - row];
  });
}

Alteration overwriting_repeats() {
  Alteration alteration = in_backward("Gather");
  alteration.kernel = [](const OperatorCall& call) {
    call.op.name == "ScatterElements" ? run_with(call, {{"reduction", "none"}}) : run_rightly(call);
  };
  return alteration;
}

}  // namespace

std::vector<Fault> gradient_faults() {
  return {
      {"product_of_zero", after_backward("ReduceProd", divide_by_the_element),
       "apache/mxnet#18078"},
      {"slope_at_zero", after_backward("Abs", divide_by_the_element)},
      {"tie_to_both", after_backward("Max", give_a_tie_to_both)},
      {"tail_slope_differs",
       after_backward("LeakyRelu", forget_alpha_in_the_tail),
       "pytorch/pytorch#195075",
       {.elements = 9}},
      {"stretched_axis_not_summed", after_backward("Add", sum_only_leading_axes)},
      {"skipped_row_gets_gradient", after_backward("Slice", spread_over_a_skipped_row),
       "ml-explore/mlx#4444"},
      {"repeated_index_overwrites", overwriting_repeats(), "pytorch/pytorch#57006"},
  };
}

}  // namespace tensorvet::faulty
