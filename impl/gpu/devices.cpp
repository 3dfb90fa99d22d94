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

}  // namespace tensorvet
