#include "ops/core/gradient_values.hpp"

#include <cmath>

namespace tensorvet {
namespace {

using SharedTensor = std::shared_ptr<const ReferenceTensor>;

bool is_all_finite(const ReferenceTensor* tensor) {
  return tensor == nullptr || !is_float(tensor->dtype) ||
         std::ranges::all_of(tensor->as<Bounded>(),
                             [](const Bounded& x) { return std::isfinite(x.value); });
}

SharedTensor shared_copy(const ReferenceTensor* tensor) {
  return tensor == nullptr ? nullptr : std::make_shared<ReferenceTensor>(*tensor);
}

std::vector<SharedTensor> evaluate_node(const TermStep& node,
                                        const std::vector<SharedTensor>& inputs,
                                        const Arithmetic& arithmetic) {
  if (node.op == nullptr) return {node.constant};
  std::vector<const ReferenceTensor*> arguments(inputs.size());
  std::ranges::transform(inputs, arguments.begin(), &SharedTensor::get);

  std::vector<SharedTensor> results;
  for (ReferenceTensor& result : evaluate(*node.op, arguments, node.attributes, arithmetic)) {
    // LogSoftmax leaves a mask as it is.
    if (!node.op->only_moves() && !node.op->takes_masks) result.doubt_special_values();
    results.push_back(std::make_shared<ReferenceTensor>(std::move(result)));
  }
  return results;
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
  const auto run = [&](const TermStep& node, const std::vector<SharedTensor>& arguments) {
    // Such an input does no harm where nothing reads it, or only what absorbs a mask.
    if (node.op != nullptr && !node.op->takes_masks &&
        std::ranges::find_first_of(arguments, not_finite) != arguments.end())
      certainty = Certainty::undetermined;
    return evaluate_node(node, arguments, inner);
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
