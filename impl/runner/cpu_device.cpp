#include "runner/cpu_device.hpp"

#include <algorithm>

#include "ops/core/registry.hpp"

namespace tensorvet {

std::string CpuDevice::description() const { return "the reference, rounded"; }

std::vector<OperatorSupport> CpuDevice::operators() const {
  const Limits newest{.opset = kNewestOpset};
  return {{std::string(OperatorSupport::kEveryOperator), kAllDTypes, {}, newest},
          {formatted("{}.*", kContribDomain), kAllDTypes, {}, newest}};
}

std::shared_ptr<Storage> CpuDevice::allocate(size_t size) {
  return std::make_shared<Storage>(size);
}

void CpuDevice::upload(ByteView from, Storage& to) { std::ranges::copy(from, to.data()); }

void CpuDevice::download(const Storage& from, std::span<uint8_t> to) {
  std::ranges::copy(from.bytes(), to.begin());
}

void CpuDevice::run(const OperatorCall& call) {
  // A move between devices is an Identity, and the reference's numbers would lose a NaN's payload.
  if (call.op.moves == Moves::relabelling && call.op.elementwise)
    return call.output().assign(call.input(0).bits());
  std::vector<ReferenceTensor> given(call.inputs.size());
  std::vector<const ReferenceTensor*> inputs(call.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!call.has(i)) continue;
    given[i] = to_reference(call.input(i));
    inputs[i] = &given[i];
  }
  const std::vector<ReferenceTensor> results =
      evaluate(call.op, inputs, call.attributes, {.values_only = true});
  for (size_t i = 0; i < call.outputs.size(); ++i) call.outputs[i].assign(rounded_bits(results[i]));
}

CpuDevice& host_device() {
  static CpuDevice device;
  return device;
}

Tensor compute_on_host(std::string_view op, const std::vector<Tensor>& inputs,
                       const Attributes& attributes) {
  std::vector<ReferenceTensor> given(inputs.size());
  std::vector<const ReferenceTensor*> pointers(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) pointers[i] = &(given[i] = to_reference(inputs[i]));
  return rounded(evaluate(operator_named(op), pointers, attributes, {.values_only = true}).front());
}

}  // namespace tensorvet
