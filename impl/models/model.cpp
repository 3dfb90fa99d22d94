#include "models/model.hpp"

#include <algorithm>
#include <set>

#include "case/bodies.hpp"
#include "case/state_step.hpp"
#include "ops/control/unroll.hpp"
#include "runner/worker/wire.hpp"

namespace tensorvet {
namespace {

void require_runnable(const Graph& model) {
  if (model.steps.empty() || model.steps.size() > kMaxModelNodes)
    fail("it has {}, and must have 1 to {}", counted(model.steps.size(), "node"),
         with_commas(kMaxModelNodes));
  std::set<std::string_view> defined;
  for (const Graph::Parameter& input : model.inputs) defined.insert(input.name);
  for (const Input& weight : model.constants) defined.insert(weight.name);
  for (const Step& node : model.steps) {
    if (node.outputs.empty()) fail("the {} has no output", title_of(node));
    for (const std::string& name : reads_of(node)) {
      if (!name.empty() && !defined.contains(name))
        fail("the {} reads '{}', which is not defined before it", title_of(node), name);
    }
    for (const std::string& name : node.outputs) {
      if (!name.empty() && !defined.insert(name).second)
        fail("the {} defines '{}' a second time", title_of(node), name);
    }
  }
}

// A case has no names for its extents, so those that are equal are taken for one.
void add_input(const Input& input, Graph& model) {
  const Tensor& tensor = input.tensor;
  Graph::Parameter parameter{.name = input.name,
                             .dtype = tensor.dtype(),
                             .has_leading_axes = false,
                             .example = tensor.copy()};
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    const std::optional<Shape>& declared = input.declared;
    const bool is_dynamic =
        declared && (!declared->has_rank() || (*declared)[axis] == Shape::kUnknown);
    const std::string symbol = formatted("n{}", tensor.dims()[axis]);
    parameter.shape.push_back({{is_dynamic ? Quantity(symbol) : Quantity(tensor.dims()[axis])}});
    if (is_dynamic && std::ranges::count(model.symbols, symbol, &Graph::Symbol::name) == 0)
      model.symbols.push_back({symbol});
  }
  model.inputs.push_back(std::move(parameter));
}

}  // namespace

Graph unpacked_model(const Path& folder) {
  auto model = decode<Graph>(bytes_of(read_file(folder / "model", UINT64_MAX)));
  require_runnable(model);
  return model;
}

Graph model_of(const Case& the_case) {
  Case plain = inlined(the_case);
  Graph model{.steps = std::move(plain.steps), .outputs = plain.observe, .opset = plain.opset};
  for (Step& step : model.steps) {
    if (is_state_step(step.op) || step.runs_backward())
      fail("a graph has only operators that run forward, and {} is not one", step.op);
    step.in_place.clear();
  }
  for (const Input& input : plain.inputs) {
    if (input.constant) {
      model.constants.push_back(
          {.name = input.name, .tensor = input.tensor.copy(), .constant = true});
    } else {
      add_input(input, model);
    }
  }
  require_runnable(model);
  return model;
}

Step as_foreign(Step node) {
  if (!is_foreign(node)) node.attributes.set("op", std::exchange(node.op, kForeignStep));
  return node;
}

std::string name_of_node(const Step& node) {
  return node.name.empty() ? node.outputs.front() : node.name;
}

std::string op_of(const Step& node) {
  return is_foreign(node) ? node.attributes.get<std::string>("op") : node.op;
}

std::string title_of(const Step& node) {
  if (!node.name.empty() || node.outputs.empty())
    return formatted("{} node '{}'", op_of(node), node.name);
  return formatted("{} node that makes '{}'", op_of(node), node.outputs.front());
}

void ModelRun::begin(const std::vector<Input>& inputs) {
  values.clear();
  for (const auto* given : {&inputs, &model.constants}) {
    for (const Input& input : *given) values.emplace(input.name, input);
  }
  work.assign(model.steps.size(), 0);
  containers.clear();
  refused.clear();
}

bool ModelRun::has_inputs_of(const Step& step) const {
  return std::ranges::all_of(reads_of(step), [&](const std::string& name) {
    return name.empty() || values.contains(name) || containers.contains(name);
  });
}

void ModelRun::keep(const Strings& names, const std::vector<Tensor>& results) {
  for (size_t i = 0; i < results.size(); ++i)
    values.insert_or_assign(names[i], Input{names[i], results[i]});
}

Case ModelRun::alone(const Step& step) const {
  Case part{
      .steps = {step}, .observe = step.named_outputs(), .variant = variant, .opset = model.opset};
  part.steps.front().name.clear();
  for (const std::string& name : reads_of(step)) {
    if (!name.empty() && part.find_input(name) == nullptr)
      part.inputs.emplace_back(values.at(name)).declared.reset();
  }
  return part;
}

Case ModelRun::cut_out(NodeSet nodes) const {
  for (size_t i = 0; i < nodes.size() && !containers.empty(); ++i) {
    for (const std::string& name : reads_of(model.steps[nodes[i]])) {
      if (containers.contains(name) && std::ranges::count(nodes, containers.at(name)) == 0)
        nodes.push_back(containers.at(name));
    }
  }
  std::ranges::sort(nodes);
  Case part{.variant = variant, .opset = model.opset};
  std::set<std::string> defined{""};
  std::set<std::string> read{""};
  for (const size_t node : nodes) {
    const Step& step = model.steps[node];
    for (const std::string& name : reads_of(step)) {
      read.insert(name);
      if (defined.insert(name).second) part.inputs.push_back(values.at(name));
    }
    defined.insert(step.outputs.begin(), step.outputs.end());
    // A finding names its nodes itself.
    part.steps.emplace_back(refused.contains(node) ? as_foreign(step) : step).name.clear();
  }
  for (const Step& step : part.steps) {
    for (const std::string& name : step.outputs) {
      if (!containers.contains(name) &&
          (!read.contains(name) || std::ranges::count(model.outputs, name) > 0))
        part.observe.push_back(name);
    }
  }
  return part;
}

double ModelRun::work_in(const NodeSet& nodes) const {
  double sum = 0;
  for (const size_t node : nodes) sum += work[node];
  return sum;
}

}  // namespace tensorvet
