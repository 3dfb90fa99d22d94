#include "gpu/devices.hpp"

#include <algorithm>

namespace tensorvet {

std::vector<KernelOperand> operands_of(const OperatorCall& call) {
  std::vector<KernelOperand> operands;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.has(i)) continue;
    const Operand& operand = call.op.operand_at(i);
    std::string name(operand.name);
    if (operand.arity == Operand::Arity::variadic) name += std::to_string(i);
    operands.push_back({name, call.input(i), KernelOperand::Use::read});
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    operands.push_back(
        {call.outputs.size() == 1 ? "out" : formatted("out{}", i), call.outputs[i],
         call.runs_in_place(i) ? KernelOperand::Use::update : KernelOperand::Use::write});
  }
  return operands;
}

std::pair<int64_t, int64_t> span_of(const Tensor& tensor) {
  const int64_t width = size_of(tensor.dtype());
  int64_t lowest = tensor.offset();
  int64_t highest = lowest;
  if (tensor.size() == 0) return {lowest * width, lowest * width};
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t reach = (tensor.dims()[axis] - 1) * tensor.strides()[axis];
    (reach < 0 ? lowest : highest) += reach;
  }
  return {lowest * width, (highest + 1) * width};
}

}  // namespace tensorvet
