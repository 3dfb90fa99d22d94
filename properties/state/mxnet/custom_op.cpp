#include <algorithm>

#include "properties/registry.hpp"
#include "properties/state/mxnet/custom_op_model.hpp"
#include "properties/state/mxnet/draw_symbol.hpp"
#include "state/mxnet/scripted_operator.hpp"

namespace tensorvet {
namespace {

// Those before create_operator have a default and an answer that can be miscounted.
constexpr std::array<std::string_view, 8> kCustomHooks{"infer_shape",
                                                       "infer_type",
                                                       "infer_storage_type",
                                                       "infer_storage_type_backward",
                                                       "declare_backward_dependency",
                                                       "create_operator",
                                                       "forward",
                                                       "backward"};
constexpr size_t kAnsweringHooks = 5;

using NameGroups = std::initializer_list<std::pair<std::string_view, int64_t>>;

Strings names_in(NameGroups groups, Strings names = {}) {
  for (const auto& [stem, count] : groups)
    std::ranges::copy(numbered_names(stem, count), std::back_inserter(names));
  return names;
}

std::string draw_body(Choices& choices, const Strings& results, const Strings& operands) {
  Strings statements;
  for (const std::string& result : results) {
    if (!choices.chance("assigned", 85)) continue;
    const char* op = choices.pick("body operator", std::array{"Add", "Sub", "Mul"});
    const std::string first = choices.pick("operand", operands);
    statements.push_back(
        formatted("{} = {}({}, {})", result, op, first, choices.pick("operand", operands)));
  }
  return joined(statements, "; ");
}

class CustomDraft {
 public:
  CustomDraft(Choices& choices, const Domain& domain)
      : choices_(choices),
        draft_(choices, domain),
        arguments_(choices.between("arguments", 0, 4)),
        outputs_(std::array{1, 2, 3, 4, 0}[choices.weighted("outputs", {5, 3, 1, 1, 1})]),
        states_(static_cast<int64_t>(choices.weighted("states", {5, 3, 1, 1, 1}))),
        dims_{std::array<int64_t, 3>{1, 2, 0}[choices.weighted("rows", {3, 6, 1})],
              choices.between("columns", 1, 3)} {}

  Case draw() {
    draw_symbol();
    const std::string executor = draw_bind();
    const SymbolGraph graph = draft_.graph();
    for (int64_t passes = choices_.between("passes", 1, 2); passes > 0; --passes) {
      draft_.add("out", "Forward", {{"is_train", choices_.between("training", 0, 1)}}, {executor},
                 graph.heads.size());
      for (size_t count = choices_.weighted("backward passes", {2, 5, 1}); count > 0; --count)
        draft_.add("grad", "Backward", {}, draft_.with_heads(executor), graph.arguments.size() + 1);
    }
    return draft_.the_case;
  }

 private:
  Attributes draw_script() {
    Attributes script{{"op", "Custom"},
                      {"op_type", std::string(kScripted)},
                      {"name", "custom"},
                      {"dims", bracketed(dims_)}};
    const auto set = [&](std::string_view key, const std::string& value, std::string_view usual) {
      if (value != usual) script.set(key, value);
    };
    const bool takes_heads = !choices_.chance("a loss", 25);
    // With no argument, the default dtype would be float32 or a state's.
    Strings own;
    for (const std::string_view hook : std::span(kCustomHooks).first(kAnsweringHooks)) {
      const bool is_needed =
          hook == "infer_type" && arguments_ == 0 && draft_.dtype != DType::float32;
      if (choices_.chance("overridden", 75) || is_needed) own.emplace_back(hook);
    }
    storage_ = draw_storage_type(choices_, dims_, 40);
    set("arguments", std::to_string(arguments_), "0");
    set("outputs", std::to_string(outputs_), "0");
    set("states", std::to_string(states_), "0");
    set("dtype", std::string(name_of(draft_.dtype)), "float32");
    set("need_top_grad", takes_heads ? "True" : "False", "True");
    set("overrides", joined(own, " "), "");
    set("storage", std::string(name_of(storage_)), "dense");
    set("gradient_storage", std::string(name_of(draw_storage_type(choices_, dims_, 40))), "dense");
    set("forward",
        draw_body(
            choices_, names_in({{"out", outputs_}, {"state", states_}}),
            names_in({{"in", arguments_}, {"state", states_}, {"storage", arguments_}}, {"one"})),
        "");
    set("backward",
        draw_body(choices_, names_in({{"grad", arguments_}, {"state", states_}}),
                  names_in({{"head", takes_heads ? outputs_ : 0},
                            {"in", arguments_},
                            {"out", outputs_},
                            {"state", states_}},
                           {"one"})),
        "");
    if (const size_t fault = choices_.weighted("faulty hook", {10, 1, 1}); fault > 0) {
      const size_t hooks = fault == 1 ? kCustomHooks.size() : kAnsweringHooks;
      script.set(fault == 1 ? "throws" : "miscounts",
                 std::string(kCustomHooks[choices_.upto("hook", hooks - 1)]));
    }
    return script;
  }

  void draw_symbol() {
    Strings inputs;
    if (arguments_ > 1 && choices_.chance("one variable twice", 20))
      inputs.assign(2, draft_.add("x", "Variable", {}, {})[0]);
    const Strings outputs =
        draft_.add("custom", "Apply", draw_script(), inputs, std::max<int64_t>(outputs_, 1));
    Strings heads;
    for (int64_t i = 0; i < outputs_; ++i) {
      if (!choices_.chance("unread", 20)) heads.push_back(outputs[i]);
    }
    if (heads.empty()) {
      const std::string waiting =
          draft_.add("waiting", "Apply", {{"op", "_zeros"}, {"shape", "(1,)"}}, {})[0];
      heads = draft_.add("after", "After", {}, {waiting, outputs[0]});
    }
    draft_.symbol = draft_.grouped("net", heads);
  }

  std::string draw_bind() {
    const SymbolGraph graph = draft_.graph();
    Strings inputs{draft_.symbol};
    Strings requests;
    for (const std::string& name : graph.names_of(graph.arguments)) {
      inputs.push_back(
          draft_.add_array(name, draft_.dtype, dims_, draw_storage_type(choices_, dims_, 25)));
      requests.emplace_back(
          std::array{"write", "add", "null"}[choices_.weighted("request", {3, 3, 2})]);
    }
    for (const std::string& name : graph.names_of(graph.auxiliary_states))
      inputs.push_back(draft_.add_array(name, draft_.dtype, dims_, storage_));
    Attributes attributes;
    if (!requests.empty()) attributes.set("grad_req", requests);
    if (choices_.chance("simple bind", 50)) attributes.set("simple", 1);
    return draft_.add("executor", "Bind", attributes, inputs)[0];
  }

  Choices& choices_;
  SymbolDraft draft_;
  int64_t arguments_;
  int64_t outputs_;
  int64_t states_;
  Dims dims_;
  StorageType storage_ = StorageType::dense;
};

}  // namespace

Property custom_op() {
  return {.name = "custom_op",
          .claim =
              "a custom operator of any arity and storage gets the arrays and requests that it is "
              "promised, and a faulty hook is named",
          .subject = Subject::state,
          .dtypes = kFloats,
          .hooks = "Bind Apply Forward Arrays",
          .draw = [](Choices& choices,
                     const Domain& domain) { return CustomDraft(choices, domain).draw(); },
          .check = check_against_script,
          .share = 3};
}

}  // namespace tensorvet
