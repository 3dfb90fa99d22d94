#include <algorithm>
#include <set>

#include "properties/registry.hpp"
#include "properties/state/mxnet/draw_symbol.hpp"
#include "properties/state/mxnet/step_by_step.hpp"

namespace tensorvet {
namespace {

Case draw_bound_run(Choices& choices, const Domain& domain) {
  SymbolDraft draft(choices, domain);
  draft.draw_layers();
  const std::string executor = draft.add_bind({});
  const bool has_gradients = draft.the_case.steps.back().attributes.has("grad_req");
  const SymbolGraph graph = draft.graph();
  Attributes forward;
  if (choices.chance("training", 65))
    forward = {{"is_train", 1}, {"seed", choices.between("seed", 0, 3)}};
  draft.add("out", "Forward", forward, {executor}, graph.heads.size());
  if (choices.chance("backward", 90) && has_gradients)
    draft.add("grad", "Backward", {}, draft.with_heads(executor), graph.arguments.size());
  return draft.the_case;
}

FreshRun run_of(const Case& the_case) {
  const CaseSymbols symbols(the_case);
  const std::vector<Step>& steps = symbols.executor_steps;
  const std::string order = joined(steps, " ", [](const Step& step) { return step.op; });
  if ((order != "Bind Forward" && order != "Bind Forward Backward") || steps[1].inputs.size() != 1)
    fail("a case of executor_modes has a Bind, a Forward with no arrays, and perhaps a Backward");
  FreshRun run = fresh_run_of(symbols, steps[0]);
  require_repeatable_backward(*run.graph);
  run.forward = steps[1].attributes;
  if (steps.size() == 3) run.heads = {heads_of({steps[2], symbols.inputs_of(steps[2])})};
  return run;
}

FreshRun with_bind(FreshRun run, std::string_view attribute, Attribute value) {
  run.bind.set(attribute, std::move(value));
  return run;
}

// Every other group goes to `other`.
FreshRun split_with(const FreshRun& run, std::string_view other) {
  std::set<std::string> groups;
  for (const GraphNode& node : run.graph->nodes) {
    const auto found = node.source->attributes.find("__ctx_group__");
    if (found != node.source->attributes.end()) groups.insert(found->second);
  }
  Strings pairs;
  for (const std::string& group : groups)
    pairs.push_back(formatted("{}={}", group, pairs.size() % 2 == 0 ? other : "device"));
  return pairs.empty() ? run : with_bind(run, "group2ctx", pairs);
}

FreshRun respelt(FreshRun run, std::string_view mode) {
  run.symbol_steps.push_back(
      {"SaveSymbol", {{"mode", std::string(mode)}}, {run.symbol}, {"~file"}});
  run.symbol_steps.push_back({"LoadSymbol", {}, {"~file"}, {"~loaded"}});
  run.symbol = "~loaded";
  return run;
}

FreshRun with_request(FreshRun run, const char* request) {
  if (!run.bind.has("grad_req")) return run;
  Strings requests = run.bind.get<Strings>("grad_req");
  std::ranges::replace_if(
      requests, [](const std::string& each) { return each != "null"; }, request);
  return with_bind(std::move(run), "grad_req", requests);
}

class ModeComparison {
 public:
  ModeComparison(const Case& the_case, Backend& backend)
      : case_(the_case),
        backend_(backend),
        run_(with_request(run_of(the_case), "write")),
        graph_(*run_.graph) {
    if (backend.capabilities().offers("Monitor")) run_.monitor_all = true;
  }

  void check() {
    usual_ = run_.on(backend_, case_);
    for (const auto* values : {&usual_.outputs, &usual_.gradients}) {
      if (!values->empty())
        require_accepted(values == &usual_.outputs ? "forward" : "backward", values->front());
    }
    const Capabilities& offered = backend_.capabilities();
    if (offered.allows("Bind", "planned", 0))
      compare(with_bind(run_, "planned", 0), "but without the memory plan");
    const bool splits = offered.allows("Bind", "group2ctx", Strings());
    const FreshRun split = split_with(run_, "device:1");
    if (splits && split.bind != run_.bind) compare(split, "but split over two contexts");
    if (spells_shapes() && offered.offers("SaveSymbol")) {
      compare(respelt(run_, "numpy"), "but with NumPy's shapes");
      if (has_legacy_spelling()) compare(respelt(run_, "legacy"), "but with legacy shapes");
    }
    require_same_step_by_step(run_, usual_, backend_, case_, "but step by step");
    if (const FreshRun mixed = split_with(run_, "host"); splits && mixed.bind != run_.bind)
      require_same_step_by_step(mixed, mixed.on(backend_, case_), backend_, case_,
                                "when split with the host, but step by step");
    if (!run_.heads.empty()) check_adding();
  }

 private:
  bool spells_shapes() const {
    return std::ranges::any_of(
        graph_.nodes, [](const GraphNode& node) { return !node.layer().shape_attributes.empty(); });
  }

  bool has_legacy_spelling() const {
    try {
      for (const GraphNode& node : graph_.nodes) node.source->attributes_in(ShapeMode::legacy);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void compare(const FreshRun& other, std::string_view but) const {
    const FreshRun::Results results = other.on(backend_, case_);
    const auto each = [&](std::string_view prefix, const ValueIds& ids, auto member) {
      for (size_t i = 0; i < (usual_.*member).size(); ++i) {
        const std::string name =
            i < ids.size() ? std::string(prefix) + graph_.name_of(ids[i]) : "the monitor's log";
        require_accepted(formatted("{}, {},", name, but.substr(4)), (results.*member)[i]);
        require_same(name, (results.*member)[i], (usual_.*member)[i], but);
      }
    };
    each("", graph_.heads, &FreshRun::Results::outputs);
    each("", graph_.auxiliary_states, &FreshRun::Results::states);
    each("the gradient of ", graph_.arguments, &FreshRun::Results::gradients);
  }

  // Two backward passes after one forward pass, the second with other head gradients.
  void check_adding() const {
    FreshRun second = run_;
    for (Array& head : second.heads.front()) {
      if (!std::holds_alternative<NoArray>(head))
        head = compute_on_host("Mul", {dense_form(head), dense_form(head)});
    }
    FreshRun both = with_request(run_, "add");
    both.heads.push_back(second.heads.front());
    const std::vector<Value> written = second.on(backend_, case_).gradients;
    const std::vector<Value> added = both.on(backend_, case_).gradients;
    for (size_t i = 0; i < graph_.arguments.size(); ++i) {
      if (std::holds_alternative<LeftOff>(usual_.gradients[i])) continue;
      const std::string name = "the gradient of " + graph_.name_of(graph_.arguments[i]);
      const Tensor sum = compute_on_host("Add", {dense_form(array_in(name, usual_.gradients[i])),
                                                 dense_form(array_in(name, written[i]))});
      require_equal(name, sum, added[i], "after adding twice, but two writes sum to");
    }
  }

  const Case& case_;
  Backend& backend_;
  FreshRun run_;
  const SymbolGraph& graph_;
  FreshRun::Results usual_;
};

Verdict check_bound_run(const Case& the_case, Backend& backend) {
  ModeComparison comparison(the_case, backend);
  return allowing_for_rounding(first_failure_of([&] { comparison.check(); }), backend);
}

}  // namespace

Property executor_modes() {
  return {.name = "executor_modes",
          .claim =
              "a symbol gives the same results bound or step by step, planned or not, on one "
              "device or split, in either shape mode, adding or writing",
          .subject = Subject::state,
          .dtypes = kFloats,
          .hooks = "Bind Variable Apply Forward Arrays",
          .draw = draw_bound_run,
          .check = check_bound_run};
}

}  // namespace tensorvet
