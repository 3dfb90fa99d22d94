#include "models/dry_run.hpp"

#include <algorithm>

#include "ops/core/axes.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kFollowedElements = 1 << 13;

class DryRun {
 public:
  void know(const Input& input, bool may_follow) {
    const Tensor& tensor = input.tensor;
    if (!types_.emplace(input.name, TensorType{tensor.dtype(), Shape(tensor.dims())}).second)
      return;
    if (may_follow && tensor.size() <= kFollowedElements)
      values_.emplace(input.name, to_reference(tensor));
  }

  double run(const Step& step) {
    if (operator_of(step) == nullptr) return 0;
    const Operator& op = operator_named(step.op);
    InputTypes inputs(step.inputs.size());
    std::vector<const ReferenceTensor*> given(inputs.size());
    bool has_all_values = true;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::string& name = step.inputs[i];
      if (name.empty()) continue;
      if (!types_.contains(name)) return 0;
      if (values_.contains(name)) given[i] = &values_.at(name);
      inputs[i] = given[i] == nullptr ? types_.at(name) : known_type(op.operand_at(i), *given[i]);
      has_all_values = has_all_values && given[i] != nullptr;
    }
    if (is_beyond_the_reference(step, inputs)) return 0;
    const std::vector<TensorType> outputs = infer(op, inputs, step.attributes, step.outputs.size());
    for (size_t i = 0; i < std::min(outputs.size(), step.outputs.size()); ++i)
      types_.emplace(step.outputs[i], outputs[i]);
    if (op.is_a_lookup() && given[1] != nullptr) check_indices(step, *given[1]);
    const double work = work_of(op, inputs, step.attributes, outputs);
    if (op.reads_only_shape) follow_shape(op, step);
    if (has_all_values && work <= kFollowedElements && op.is_random == nullptr)
      follow(step, evaluate(op, given, step.attributes, {}));
    return work;
  }

 private:
  // Such a node is refused whatever its shapes, so the feeds are not at fault.
  static bool is_beyond_the_reference(const Step& step, InputTypes inputs) {
    for (std::optional<TensorType>& input : inputs) {
      if (input) input = TensorType{input->dtype};
    }
    try {
      infer(operator_named(step.op), inputs, step.attributes, step.outputs.size());
    } catch (const Error&) {
      return true;
    }
    return false;
  }

  void follow(const Step& step, std::vector<ReferenceTensor> results) {
    for (size_t i = 0; i < std::min(results.size(), step.outputs.size()); ++i)
      values_.emplace(step.outputs[i], std::move(results[i]));
  }

  // A tensor that has no elements will do.
  void follow_shape(const Operator& op, const Step& step) {
    const TensorType& type = types_.at(step.inputs[0]);
    if (!type.shape.is_known()) return;
    const ReferenceTensor hollow{type.dtype, type.shape.extents()};
    follow(step, evaluate(op, std::array{&hollow}, step.attributes, {}));
  }

  void check_indices(const Step& step, const ReferenceTensor& indices) const {
    const Shape& data = types_.at(step.inputs[0]).shape;
    if (!data.is_known()) return;
    const int64_t axis = step.attributes.over({{"axis", 0}}).integer("axis");
    for (const int64_t index : indices.integers())
      normalize_index(index, data[normalize_axis(axis, data.rank())]);
  }

  std::map<std::string, TensorType> types_;
  std::map<std::string, ReferenceTensor> values_;
};

}  // namespace

Forecast dry_run(const Graph& model, const std::vector<Input>& feeds) {
  DryRun run;
  for (const Input& feed : feeds) run.know(feed, !is_float(feed.tensor.dtype()));
  for (const Input& weight : model.constants) run.know(weight, true);
  Forecast forecast;
  for (const Step& node : model.steps) {
    try {
      forecast.work.push_back(run.run(node));
    } catch (const Error& error) {
      forecast.refusal = formatted("the {}: {}", title_of(node), error.what());
      break;
    }
  }
  return forecast;
}

}  // namespace tensorvet
