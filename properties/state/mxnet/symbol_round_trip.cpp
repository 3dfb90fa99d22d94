#include "properties/registry.hpp"
#include "properties/state/mxnet/draw_symbol.hpp"
#include "properties/state/round_trip.hpp"

namespace tensorvet {
namespace {

// Names and notes that a careless writer or reader would spoil, and shapes that the modes disagree
// on.
std::string draw_odd_variable(Choices& choices, SymbolDraft& draft) {
  constexpr std::array kTexts{"x",        "data",     "",     "a \"b\"", "a\\n\\",
                              "a\n\r\tb", "größe/名", "null", " x "};
  constexpr std::array kShapes{"(2, 3)", "(0, 3)", "(-1, 3)", "()", "None", "[0]", "(2L,)"};
  Attributes attributes{
      {"name", choices.pick("name", kTexts)},
      {"shape_mode", std::string(name_of(choices.pick("its mode", kShapeModes)))}};
  if (choices.chance("noted", 40))
    attributes.set(choices.chance("bare key", 50) ? "lr_mult" : "__note__",
                   choices.pick("note", kTexts));
  if (choices.chance("shaped", 60)) attributes.set("__shape__", choices.pick("shape", kShapes));
  return draft.add("odd", "Variable", attributes, {})[0];
}

Case draw_stored_symbol(Choices& choices, const Domain& domain) {
  SymbolDraft draft(choices, domain);
  draft.draw_layers();
  Strings heads{draft.symbol};
  // A list of more than ten items has another layout.
  for (size_t count = std::array{0, 1, 2, 11}[choices.weighted("odd variables", {3, 4, 2, 1})];
       count > 0; --count) {
    const Choices::Scope scope(choices, count);
    heads.push_back(draw_odd_variable(choices, draft));
  }
  if (choices.chance("waits", 20)) {
    const std::string waiting =
        draft.add("waiting", "Apply", {{"op", "_Plus"}}, {"data", "data"})[0];
    heads.push_back(draft.add("after", "After", {}, {waiting, heads.back()})[0]);
  }
  const std::string whole = draft.grouped("whole", heads);
  const std::string mode(name_of(choices.pick("file mode", kShapeModes)));
  add_observed_step(draft.the_case, {"SaveSymbol", {{"mode", mode}}, {whole}, {"file"}});
  return draft.the_case;
}

// Empty if every shape among the attributes has a spelling in that mode.
std::optional<std::string> why_unspellable(const Symbol& symbol, ShapeMode mode) {
  for (const GraphNode& node : SymbolGraph(symbol).nodes) {
    for (const auto& [key, shape] : node.layer().shape_attributes) {
      const bool is_lost = shape.has_rank() && (shape.rank() == 0 || shape.element_count() == 0);
      if (mode == ShapeMode::legacy && is_lost) return to_string(shape) + " has no legacy spelling";
    }
  }
  return std::nullopt;
}

Verdict check_stored_symbol(const Case& the_case, Backend& backend) {
  if (the_case.steps.empty() || the_case.steps.back().op != "SaveSymbol" ||
      the_case.steps.back().inputs.size() != 1 || the_case.steps.back().outputs.size() != 1)
    fail("a case of symbol_round_trip ends with a SaveSymbol");
  const Step& save = the_case.steps.back();
  Case building = the_case;
  building.steps.pop_back();
  const CaseSymbols symbols(building);
  const auto unspellable =
      why_unspellable(symbols.symbol(save.inputs[0]), parse_shape_mode(mode_name(save)));
  return first_failure_of([&] {
    Experiment trial(the_case.steps, the_case);
    const Strings loaded = trial.add("LoadSymbol", {}, save.outputs);
    const std::string before = trial.add("DescribeSymbol", {}, save.inputs)[0];
    const std::string after = trial.add("DescribeSymbol", {}, loaded)[0];
    const std::string again = trial.add("SaveSymbol", save.attributes, loaded)[0];
    trial.run(backend);
    const Value& file = trial[save.outputs[0]];
    if (unspellable) return require_refused("the save", file, *unspellable);
    require_accepted("the save", file);
    require_accepted("the description", trial[before]);
    require_same("the loaded symbol", trial[before], trial[after], "but was saved with");
    require_same("the second save", file, trial[again], "but the first has");
  });
}

}  // namespace

Property symbol_round_trip() {
  return {
      .name = "symbol_round_trip",
      .claim =
          "a symbol means the same after its file, in either shape mode, and is saved alike again",
      .subject = Subject::state,
      .dtypes = kFloats,
      .hooks = "Apply Variable SaveSymbol LoadSymbol DescribeSymbol",
      .draw = draw_stored_symbol,
      .check = check_stored_symbol};
}

}  // namespace tensorvet
