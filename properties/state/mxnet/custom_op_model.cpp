#include "properties/state/mxnet/custom_op_model.hpp"

#include <algorithm>

#include "properties/state/mxnet/experiment.hpp"
#include "state/mxnet/scripted_operator.hpp"

namespace tensorvet {
namespace {

constexpr std::string_view kByScript = "but its script gives";

const GraphNode& scripted_node(const SymbolGraph& graph) {
  const auto is_scripted = [](const GraphNode& node) {
    return node.layer().op == "Custom" && node.source->attributes.at("op_type") == kScripted;
  };
  const auto found = std::ranges::find_if(graph.nodes, is_scripted);
  const auto is_variable = [](const NodeOutput& input) { return input.node->is_variable(); };
  if (std::ranges::count_if(graph.nodes, is_scripted) != 1 ||
      !std::ranges::all_of(found->source->inputs, is_variable))
    fail("a case of custom_op has one scripted operator, whose inputs are variables");
  return *found;
}

OperatorScript script_of(const GraphNode& node) {
  Parameters parameters(node.source->attributes, node.source->mode);
  return OperatorScript(parameters);
}

class ScriptModel {
 public:
  ScriptModel(const CaseSymbols& symbols, const Step& bind)
      : run_(fresh_run_of(symbols, bind)),
        graph_(*run_.graph),
        node_(scripted_node(graph_)),
        script_(script_of(node_)),
        ids_(graph_.variables()),
        requests_(requests_of(bind, graph_.arguments.size())) {
    for (const size_t id : node_.inputs)
      positions_.push_back(std::ranges::find(ids_, id) - ids_.begin());
    requests_.resize(ids_.size(), GradientRequest::null);
    for (const Array& array : run_.arrays) {
      const Tensor& dense = arrays_.emplace_back(dense_form(array));
      if (dense.dims() != script_.dims || dense.dtype() != script_.dtype)
        fail("each array must be of the script's type");
      gradients_.emplace_back(dense.dtype(), dense.dims());
    }
  }

  size_t arrays() const { return count_of_arrays(graph_); }

  // False once a step has been refused, as it had to be.
  bool follow(const StepCall& call, const std::vector<Value>& results) {
    const Step& step = call.step;
    const Strings causes = step.op == "Bind"      ? refusals_of_bind()
                           : step.op == "Forward" ? thrown_by("forward", true)
                                                  : thrown_by("backward", runs_backward());
    if (!causes.empty()) {
      require_named_refusal(step, results.front(), causes);
      return false;
    }
    require_accepted(step.op, results.front());
    if (step.op == "Forward") forward(step, results);
    if (step.op == "Backward") backward(heads_of(call));
    return true;
  }

  void compare_arrays(const Step& bind, const std::vector<Value>& actual) const {
    for (const size_t i : positions_) {
      const std::string name = graph_.name_of(ids_[i]);
      require_same(name, value_of(stored_as(storage_type_of(run_.arrays[i]), arrays_[i])),
                   actual[i], kByScript);
      if (requests_[i] == GradientRequest::null) continue;
      const Value& gradient = actual[ids_.size() + i];
      require_equal("the gradient of " + name, gradients_[i], gradient, kByScript);
      const bool is_inferred =
          flag_of(bind, "simple") && script_.overrides("infer_storage_type_backward");
      const StorageType expected = is_inferred ? script_.gradient_storage : StorageType::dense;
      if (storage_type_of(array_in(name, gradient)) != expected)
        end_with({Kind::state,
                  formatted("the gradient of {} should be {}", name, name_of(expected)),
                  "storage"});
    }
  }

 private:
  bool wants_gradients() const {
    return std::ranges::any_of(positions_,
                               [&](size_t i) { return requests_[i] != GradientRequest::null; });
  }

  // Empty unless the graph's output is one of the operator's.
  std::optional<size_t> own_output(size_t head) const {
    const size_t id = graph_.heads[head];
    return &graph_.producer(id) == &node_ ? std::optional(id - node_.first_output) : std::nullopt;
  }

  bool runs_backward() const {
    bool is_reached = !script_.need_top_grad;
    for (size_t i = 0; i < graph_.heads.size(); ++i) is_reached = is_reached || own_output(i);
    return is_reached && wants_gradients();
  }

  StorageType output_storage() const {
    return script_.overrides("infer_storage_type") ? script_.storage : StorageType::dense;
  }

  Strings thrown_by(const std::string& hook, bool is_called) const {
    const bool is_faulty = script_.throwing_hook == hook || script_.miscounting_hook == hook;
    return is_called && is_faulty ? Strings{"hook " + hook + ":"} : Strings{};
  }

  // A refusal must name one of them.
  Strings refusals_of_bind() const {
    Strings causes;
    const auto add = [&](const char* hook, bool is_called, bool default_refuses) {
      const bool refuses = is_called && default_refuses && !script_.overrides(hook);
      if (refuses || !thrown_by(hook, is_called).empty())
        causes.push_back(formatted("hook {}:", hook));
    };
    const bool has_sparse = std::ranges::any_of(positions_, [&](size_t i) {
      return storage_type_of(run_.arrays[i]) != StorageType::dense;
    });
    const bool makes_sparse = script_.outputs > 0 && output_storage() != StorageType::dense;
    for (const char* hook : {"infer_shape", "infer_type", "create_operator"})
      add(hook, true, false);
    add("infer_storage_type", true, has_sparse);
    add("infer_storage_type_backward", wants_gradients(), has_sparse || makes_sparse);
    add("declare_backward_dependency", wants_gradients(), false);
    if (script_.arguments == 0 && script_.outputs > 0 && !script_.overrides("infer_shape"))
      causes.emplace_back("shape");
    return causes;
  }

  void require_named_refusal(const Step& step, const Value& value, const Strings& causes) const {
    require_refused(step.op, value, joined(causes, " or "));
    const std::string& message = std::get<Refusal>(value).message;
    const auto says = [&](const std::string& words) {
      return message.find(words) != std::string::npos;
    };
    if (says("'" + node_.source->name + "'") && std::ranges::any_of(causes, says)) return;
    end_with({Kind::error,
              formatted("the refusal should name '{}' and {} and is: {}", node_.source->name,
                        joined(causes, " or "), message),
              signature_of(message)});
  }

  // Returns one tensor for each of `results`, which is zeros where the body assigns none.
  std::vector<Tensor> run(const ScriptBody& body, ScriptBody::Values values,
                          const Strings& results) {
    const Layer& layer = node_.layer();
    for (size_t i = 0; i < positions_.size(); ++i)
      values.emplace(layer.inputs[i], arrays_[positions_[i]]);
    ScriptBody::Values assigned = body.run(std::move(values));
    for (size_t i = layer.arguments(); i < positions_.size(); ++i) {
      if (assigned.contains(layer.inputs[i])) arrays_[positions_[i]] = assigned.at(layer.inputs[i]);
    }
    std::vector<Tensor> tensors;
    for (const std::string& name : results)
      tensors.push_back(assigned.try_emplace(name, script_.dtype, script_.dims).first->second);
    return tensors;
  }

  void forward(const Step& step, const std::vector<Value>& results) {
    std::vector<StorageType> types(node_.layer().arguments());
    for (size_t i = 0; i < types.size(); ++i)
      types[i] = storage_type_of(run_.arrays[positions_[i]]);
    outputs_ = run(script_.forward, script_.constants(types), node_.layer().outputs);
    for (size_t i = 0; i < std::min(graph_.heads.size(), results.size()); ++i) {
      if (const auto output = own_output(i))
        require_same(step.outputs[i], value_of(stored_as(output_storage(), outputs_[*output])),
                     results[i], kByScript);
    }
  }

  void backward(const std::vector<Array>& heads) {
    const Tensor zeros(script_.dtype, script_.dims);
    std::vector<Tensor> sums(ids_.size(), zeros);
    if (runs_backward()) {
      ScriptBody::Values values = script_.constants({});
      for (size_t i = 0; i < outputs_.size(); ++i) {
        values.emplace(formatted("out{}", i), outputs_[i]);
        values.emplace(formatted("head{}", i), zeros);
      }
      for (size_t i = 0; i < std::min(heads.size(), graph_.heads.size()); ++i) {
        const std::optional<size_t> output = own_output(i);
        if (output && !std::holds_alternative<NoArray>(heads[i]))
          values.at(formatted("head{}", *output)) = dense_form(heads[i]);
      }
      const std::vector<Tensor> terms =
          run(script_.backward, values, numbered_names("grad", script_.arguments));
      for (size_t i = 0; i < terms.size(); ++i)
        sums[positions_[i]] = compute_on_host("Add", {sums[positions_[i]], terms[i]});
    }
    for (size_t i = 0; i < sums.size(); ++i)
      gradients_[i] = requests_[i] == GradientRequest::add
                          ? compute_on_host("Add", {gradients_[i], sums[i]})
                          : sums[i];
  }

  FreshRun run_;
  const SymbolGraph& graph_;
  const GraphNode& node_;
  OperatorScript script_;
  std::vector<size_t> positions_;  // Of its inputs among the variables.
  std::vector<Tensor> outputs_;

  // Of each variable.
  ValueIds ids_;
  std::vector<GradientRequest> requests_;
  std::vector<Tensor> arrays_;
  std::vector<Tensor> gradients_;
};

}  // namespace

Verdict check_against_script(const Case& the_case, Backend& backend) {
  const CaseSymbols symbols(the_case);
  const std::vector<Step>& steps = symbols.executor_steps;
  const auto is_pass = [](const Step& step) {
    return step.op == "Backward" || (step.op == "Forward" && step.inputs.size() == 1);
  };
  if (steps.size() < 2 || steps[0].op != "Bind" || steps[1].op != "Forward" ||
      !std::all_of(steps.begin() + 1, steps.end(), is_pass))
    fail("a case of custom_op has a Bind, a Forward with no arrays, and then only such passes");
  ScriptModel model(symbols, steps[0]);
  return first_failure_of([&] {
    Experiment trial(the_case.steps, the_case);
    std::vector<Strings> arrays;
    for (const Step& step : steps) {
      trial.continue_after(step);
      arrays.push_back(trial.add("Arrays", {}, steps[0].outputs, model.arrays()));
    }
    trial.run(backend);
    for (size_t i = 0; i < steps.size(); ++i) {
      if (!model.follow({steps[i], symbols.inputs_of(steps[i])}, trial[steps[i].outputs])) return;
      model.compare_arrays(steps[0], trial[arrays[i]]);
    }
  });
}

}  // namespace tensorvet
