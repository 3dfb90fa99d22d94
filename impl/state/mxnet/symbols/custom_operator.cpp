#include "state/mxnet/symbols/custom_operator.hpp"

#include <mutex>

#include "runner/cpu_device.hpp"

namespace tensorvet {
namespace {

struct CustomRegistry {
  std::mutex mutex;
  std::map<std::string, CustomFactory> factories{{"positional_encoding", make_positional_encoding}};
};

CustomRegistry& custom_registry() {
  static CustomRegistry registry;
  return registry;
}

std::vector<MaybeStorage> all_dense(size_t count) { return {count, StorageType::dense}; }

}  // namespace

void Destination::assign(const Array& source) const {
  if (request == GradientRequest::null) return;
  const Tensor dense = dense_form(source);
  if (dense.dtype() != tensor.dtype() || dense.dims() != tensor.dims())
    fail("it assigns {} to {}", type_text(dense), type_text(tensor));
  tensor.assign(request == GradientRequest::add ? compute_on_host("Add", {tensor, dense})
                                                : dense.copy());
}

CustomFacts<Shape> CustomDefinition::infer_shape(const std::vector<Shape>& inputs) const {
  return {inputs, {outputs().size(), inputs.empty() ? Shape::unknown_rank() : inputs.front()}};
}

CustomFacts<MaybeDType> CustomDefinition::infer_type(const std::vector<MaybeDType>& inputs) const {
  const MaybeDType dtype = inputs.empty() ? std::nullopt : inputs.front();
  return {inputs, {outputs().size(), dtype}, {auxiliary_states().size(), dtype}};
}

CustomFacts<MaybeStorage> CustomDefinition::infer_storage_type(
    const std::vector<MaybeStorage>& inputs) const {
  return {all_dense(inputs.size()), all_dense(outputs().size()),
          all_dense(auxiliary_states().size())};
}

BackwardStorage CustomDefinition::infer_storage_type_backward(const BackwardStorage& known) const {
  return {all_dense(known.heads.size()), all_dense(known.inputs.size()),
          all_dense(known.outputs.size()), all_dense(known.gradients.size()),
          all_dense(known.states.size())};
}

BackwardDependencies CustomDefinition::declare_backward_dependency() const {
  return {std::vector(outputs().size(), need_top_grad()), std::vector(arguments().size(), true),
          std::vector(outputs().size(), true)};
}

std::unique_ptr<CustomOperator> CustomDefinition::create_operator(
    const std::vector<TensorType>& /*inputs*/) const {
  return std::make_unique<CustomOperator>();
}

void register_custom_operator(const std::string& op_type, CustomFactory factory) {
  CustomRegistry& registry = custom_registry();
  const std::scoped_lock lock(registry.mutex);
  if (!registry.factories.emplace(op_type, std::move(factory)).second)
    fail("a custom operator is registered as '{}' already", op_type);
}

CustomFactory custom_operator_named(const std::string& op_type) {
  CustomRegistry& registry = custom_registry();
  const std::scoped_lock lock(registry.mutex);
  const auto found = registry.factories.find(op_type);
  if (found == registry.factories.end()) fail("no custom operator is registered as '{}'", op_type);
  return found->second;
}

}  // namespace tensorvet
