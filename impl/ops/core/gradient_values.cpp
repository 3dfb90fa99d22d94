#include "ops/core/gradient_values.hpp"

#include <cmath>

namespace tensorvet {
namespace {

bool is_all_finite(const ReferenceTensor* tensor) {
  return tensor == nullptr || !is_float(tensor->dtype) ||
         std::ranges::all_of(tensor->as<Bounded>(),
                             [](const Bounded& x) { return std::isfinite(x.value); });
}

SharedTensor shared_copy(const ReferenceTensor* tensor) {
  return tensor == nullptr ? nullptr : std::make_shared<ReferenceTensor>(*tensor);
}

}  // namespace

std::vector<ReferenceTensor> evaluate_gradients(const Operator& op, const GradientProgram& program,
                                                std::span<const ReferenceTensor* const> inputs,
                                                std::span<const ReferenceTensor* const> heads,
                                                const ReferenceTensor& output,
                                                const Arithmetic& declared) {
  std::vector<SharedTensor> known(1);
  Certainty certainty = output.least_certainty();
  std::vector<SharedTensor> not_finite;
  for (size_t i = 0; i < inputs.size(); ++i) {
    known.push_back(shared_copy(inputs[i]));
    // A mask is made of infinities.
    if (!is_all_finite(inputs[i]) && !op.operand_at(i).is_mask) not_finite.push_back(known.back());
  }
  for (const ReferenceTensor* head : heads) {
    known.push_back(shared_copy(head));
    if (!is_all_finite(head)) certainty = Certainty::undetermined;
  }
  // An allowance on every step would leave no comparison decided.
  Arithmetic inner = declared;
  inner.ulps = 0;
  inner.regrouped = true;
  const auto run = [&](const TermStep& step, const std::vector<SharedTensor>& arguments) {
    if (step.op == nullptr) return std::vector{step.constant};
    // Such an input does no harm where nothing reads it, or only what absorbs a mask.
    if (!step.op->takes_masks &&
        std::ranges::find_first_of(arguments, not_finite) != arguments.end())
      certainty = Certainty::undetermined;
    return evaluate_term_step(step, arguments, inner, [&](ReferenceTensor& result) {
      // LogSoftmax leaves a mask as it is.
      if (!step.op->only_moves() && !step.op->takes_masks) result.doubt_special_values();
    });
  };
  std::vector<ReferenceTensor> gradients;
  for (const SharedTensor& result : program.execute(std::move(known), run)) {
    ReferenceTensor& gradient = gradients.emplace_back(result ? *result : ReferenceTensor{});
    if (!result) continue;
    const RealMath math(gradient.dtype, declared);
    for (Bounded& x : std::get<std::vector<Bounded>>(gradient.elements)) x = math.store(x);
    gradient.doubt_special_values();
    gradient.loosen(certainty);
    // A gradient's formula knows only the usual reading, and so cannot list the others' answers.
    gradient.doubt_conventions();
  }
  return gradients;
}

}  // namespace tensorvet
