#pragma once

#include "gpu/devices.hpp"
#include "gpu/machine/machine.hpp"

namespace tensorvet::cuda_host {

// While it lasts, the machine knows what each operand is called, where it ends, and what may be
// done to it. The operands must outlive it.
class OperandRegions {
 public:
  OperandRegions(gpu::Machine& machine, std::span<const KernelOperand> operands);
  OperandRegions(const OperandRegions&) = delete;
  OperandRegions& operator=(const OperandRegions&) = delete;
  ~OperandRegions();

  bool are_sparse() const;

  // For the first element of an output that nothing has written. After a sample of the blocks, for
  // a part that none of them has reached, if that cannot be chance.
  std::optional<gpu::Fault> unwritten_output() const;

  // Of each operand that is written, in order.
  std::vector<KnownElements> known_results() const;

  // As in Sample.
  std::map<std::string, uint64_t> reach_of_giants() const;

 private:
  // Operands that share a storage.
  struct Aliases {
    gpu::Region* region;
    std::vector<const KernelOperand*> operands;
  };

  gpu::Machine& machine_;
  std::span<const KernelOperand> operands_;
  std::vector<Aliases> all_;
};

}  // namespace tensorvet::cuda_host
