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
    types_.emplace(input.name, TensorType{tensor.dtype(), Shape(tensor.dims())});
    if (may_follow && tensor.size() <= kFollowedElements)
      values_.emplace(input.name, to_reference(tensor));
  }

  double run(const Step& step) {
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
    const std::vector<TensorType> outputs = infer(op, inputs, step.attributes, step.outputs.size());
    for (size_t i = 0; i < std::min(outputs.size(), step.outputs.size()); ++i)
      types_.emplace(step.outputs[i], outputs[i]);
    if (op.is_lookup && given[1] != nullptr) check_indices(step, *given[1]);
    const double work = work_of(op, inputs, outputs);
    if (op.reads_only_shape) follow_shape(op, step);
    if (has_all_values && work <= kFollowedElements)
      follow(step, evaluate(op, given, step.attributes, {}));
    return work;
  }

 private:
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

std::vector<double> dry_run(const Graph& model, const std::vector<Input>& feeds) {
  DryRun run;
  for (const Input& weight : model.constants) run.know(weight, true);
  for (const Input& feed : feeds) run.know(feed, !is_float(feed.tensor.dtype()));
  std::vector<double> work;
  work.reserve(model.steps.size());
  for (const Step& node : model.steps) {
    work.push_back(
        is_foreign(node) ? 0 : at_place("the " + title_of(node), [&] { return run.run(node); }));
  }
  return work;
}

}  // namespace tensorvet
