#include "state/mxnet/scripted_operator.hpp"

#include <algorithm>
#include <mutex>

#include "case/case.hpp"
#include "ops/core/registry.hpp"
#include "runner/cpu_device.hpp"
#include "state/mxnet/symbols/layer.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kMaxScriptedArity = 16;

std::string text_or(Parameters& p, std::string_view key, std::string_view fallback = "") {
  return p.has(key) ? p.text(key) : std::string(fallback);
}

int64_t arity_of(Parameters& p, std::string_view key) {
  const int64_t count = p.integer(key, 0);
  if (count < 0 || count > kMaxScriptedArity)
    fail("{} must be 0 to {}, not {}", key, kMaxScriptedArity, count);
  return count;
}

void throw_if_scripted(const OperatorScript& script, std::string_view hook) {
  if (script.throwing_hook == hook) throw std::runtime_error("as scripted");
}

class ScriptedOperator final : public CustomOperator {
 public:
  explicit ScriptedOperator(OperatorScript script) : script_(std::move(script)) {}

  void forward(const CustomForward& call) override {
    throw_if_scripted(script_, "forward");
    std::vector<StorageType> types(call.inputs.size());
    std::ranges::transform(call.inputs, types.begin(), storage_type_of);
    ScriptBody::Values values = script_.constants(types);
    name(values, "in", call.inputs);
    run(script_.forward, values, "out", call.outputs, call.states);
  }

  void backward(const CustomBackward& call) override {
    throw_if_scripted(script_, "backward");
    ScriptBody::Values values = script_.constants({});
    name(values, "head", call.heads);
    name(values, "in", call.inputs);
    name(values, "out", call.outputs);
    run(script_.backward, values, "grad", call.gradients, call.states);
  }

 private:
  static void name(ScriptBody::Values& values, std::string_view stem,
                   const std::vector<Array>& arrays) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (!std::holds_alternative<NoArray>(arrays[i]))
        values.emplace(formatted("{}{}", stem, i), dense_form(arrays[i]));
    }
  }

  static void run(const ScriptBody& body, ScriptBody::Values values, std::string_view stem,
                  const std::vector<Destination>& results, const std::vector<Destination>& states) {
    for (size_t i = 0; i < states.size(); ++i)
      values.emplace(formatted("state{}", i), dense_form(states[i].value()));
    const ScriptBody::Values assigned = body.run(std::move(values));
    const auto store = [&](std::string_view prefix, const std::vector<Destination>& destinations) {
      for (size_t i = 0; i < destinations.size(); ++i) {
        const auto found = assigned.find(formatted("{}{}", prefix, i));
        if (found != assigned.end())
          destinations[i].assign(stored_as(destinations[i].storage, found->second));
      }
    };
    store(stem, results);
    store("state", states);
  }

  OperatorScript script_;
};

class ScriptedDefinition final : public CustomDefinition {
 public:
  explicit ScriptedDefinition(Parameters& p) : script_(p) {}

  Strings arguments() const override { return numbered_names("in", script_.arguments); }
  Strings outputs() const override { return numbered_names("out", script_.outputs); }
  Strings auxiliary_states() const override { return numbered_names("state", script_.states); }
  bool need_top_grad() const override { return script_.need_top_grad; }

  CustomFacts<Shape> infer_shape(const std::vector<Shape>& inputs) const override {
    return chosen("infer_shape", CustomDefinition::infer_shape(inputs),
                  all_of(Shape(script_.dims)));
  }

  CustomFacts<MaybeDType> infer_type(const std::vector<MaybeDType>& inputs) const override {
    return chosen("infer_type", CustomDefinition::infer_type(inputs),
                  all_of(MaybeDType(script_.dtype)));
  }

  CustomFacts<MaybeStorage> infer_storage_type(
      const std::vector<MaybeStorage>& inputs) const override {
    CustomFacts<MaybeStorage> own = all_of(MaybeStorage(script_.storage));
    own.inputs = inputs;
    return chosen("infer_storage_type", CustomDefinition::infer_storage_type(inputs), own);
  }

  BackwardStorage infer_storage_type_backward(const BackwardStorage& known) const override {
    BackwardStorage own = known;
    for (MaybeStorage& type : own.gradients) type = type.value_or(script_.gradient_storage);
    return chosen("infer_storage_type_backward",
                  CustomDefinition::infer_storage_type_backward(known), own);
  }

  // Its own declares just what the body reads.
  BackwardDependencies declare_backward_dependency() const override {
    const auto read = [&](std::string_view stem, int64_t count) {
      std::vector<bool> flags;
      for (const std::string& name : numbered_names(stem, count))
        flags.push_back(script_.backward.reads(name));
      return flags;
    };
    return chosen("declare_backward_dependency", CustomDefinition::declare_backward_dependency(),
                  {read("head", script_.outputs), read("in", script_.arguments),
                   read("out", script_.outputs)});
  }

  std::unique_ptr<CustomOperator> create_operator(
      const std::vector<TensorType>& inputs) const override {
    throw_if_scripted(script_, "create_operator");
    if (std::ssize(inputs) != script_.arguments + script_.states)
      fail("it is told of {}", counted(inputs.size(), "input"));
    return std::make_unique<ScriptedOperator>(script_);
  }

 private:
  template <class Fact>
  CustomFacts<Fact> all_of(const Fact& fact) const {
    return {std::vector(script_.arguments, fact), std::vector(script_.outputs, fact),
            std::vector(script_.states, fact)};
  }

  template <class Answer>
  Answer chosen(std::string_view hook, Answer by_default, Answer own) const {
    throw_if_scripted(script_, hook);
    Answer answer = script_.overrides(hook) ? std::move(own) : std::move(by_default);
    if (script_.miscounting_hook != hook) return answer;
    if constexpr (std::same_as<Answer, CustomFacts<Shape>>) {
      answer.outputs.push_back(Shape::unknown_rank());
    } else {
      answer.outputs.resize(answer.outputs.empty() ? 1 : answer.outputs.size() - 1);
    }
    return answer;
  }

  OperatorScript script_;
};

}  // namespace

ScriptBody::ScriptBody(std::string_view text) {
  std::string packed(text);
  std::erase(packed, ' ');
  for (const std::string_view line : split(packed, ";")) {
    const size_t equals = line.find('=');
    const size_t open = line.find('(');
    if (equals >= open || open == std::string_view::npos || !line.ends_with(')'))
      fail("'{}' is not of the form result = Operator(operands)", line);
    const auto operands = split(line.substr(open + 1, line.size() - open - 2), ",");
    const Operator& op = operator_named(line.substr(equals + 1, open - equals - 1));
    if (!op.elementwise) fail("{} is not elementwise", op.name);
    statements_.push_back({std::string(line.substr(0, equals)),
                           std::string(op.name),
                           {operands.begin(), operands.end()}});
  }
}

bool ScriptBody::reads(const std::string& name) const {
  return std::ranges::any_of(statements_, [&](const Statement& statement) {
    return std::ranges::count(statement.operands, name) > 0;
  });
}

ScriptBody::Values ScriptBody::run(Values values) const {
  Values assigned;
  for (const auto& [result, op, operands] : statements_) {
    std::vector<Tensor> inputs;
    for (const std::string& name : operands) {
      const auto found = values.find(name);
      if (found == values.end()) fail("it reads '{}', which it has not been given", name);
      inputs.push_back(found->second);
    }
    const Tensor value = compute_on_host(op, inputs);
    values.insert_or_assign(result, value);
    assigned.insert_or_assign(result, value);
  }
  return assigned;
}

OperatorScript::OperatorScript(Parameters& p)
    : arguments(arity_of(p, "arguments")),
      outputs(arity_of(p, "outputs")),
      states(arity_of(p, "states")),
      need_top_grad(p.flag("need_top_grad", true)),
      dims(p.tuple("dims")),
      dtype(p.dtype("dtype", DType::float32)),
      storage(parse_storage_type(text_or(p, "storage", "dense"))),
      gradient_storage(parse_storage_type(text_or(p, "gradient_storage", "dense"))),
      own_hooks(text_or(p, "overrides")),
      throwing_hook(text_or(p, "throws")),
      miscounting_hook(text_or(p, "miscounts")),
      forward(text_or(p, "forward")),
      backward(text_or(p, "backward")) {
  if (!kFloats.contains(dtype) || !Shape(dims).is_known())
    fail("its arrays must be floats of a known shape");
  ElementBudget().spend("dims", dims);
}

bool OperatorScript::overrides(std::string_view hook) const {
  return std::ranges::count(split(own_hooks, " "), hook) > 0;
}

ScriptBody::Values OperatorScript::constants(const std::vector<StorageType>& inputs) const {
  const auto filled = [&](double value) {
    return Tensor::from_reals(dtype, dims, std::vector(element_count(dims), value));
  };
  ScriptBody::Values values{{"one", filled(1)}};
  for (size_t i = 0; i < inputs.size(); ++i)
    values.emplace(formatted("storage{}", i), filled(static_cast<int>(inputs[i])));
  return values;
}

void register_scripted_operator() {
  static std::once_flag once;
  std::call_once(once, [] {
    register_custom_operator(std::string(kScripted),
                             [](Parameters& p) { return std::make_unique<ScriptedDefinition>(p); });
  });
}

}  // namespace tensorvet
