#include "state/mxnet/symbol_steps.hpp"

#include <array>

#include "state/mxnet/formats/symbol_json.hpp"
#include "state/mxnet/scripted_operator.hpp"
#include "state/mxnet/symbols/symbol_graph.hpp"

namespace tensorvet {
namespace {

std::vector<Symbol> symbols_of(const StepCall& call) {
  std::vector<Symbol> symbols;
  symbols.reserve(call.inputs.size());
  for (size_t i = 0; i < call.inputs.size(); ++i) symbols.push_back(call.object<Symbol>(i));
  return symbols;
}

// Every attribute is text. Those that are not the step's own are the node's.
Symbol node_of(const StepCall& call, std::string_view op) {
  register_scripted_operator();
  if (call.step.outputs.empty()) fail("{} has no output", call.step.op);
  TextAttributes attributes;
  for (const auto& [key, value] : call.step.attributes)
    attributes[key] = call.step.attributes.get<std::string>(key);
  const auto own = [&](const std::string& key, const std::string& fallback) {
    const auto entry = attributes.extract(key);
    return entry ? entry.mapped() : fallback;
  };
  attributes.erase("op");
  const std::string name = own("name", call.step.outputs.front());
  const ShapeMode mode = parse_shape_mode(own("shape_mode", "legacy"));
  return Symbol::apply(op, name, symbols_of(call), attributes, mode);
}

std::vector<Value> variable_step(const StepCall& call) {
  return {handle_of(node_of(call, kVariable))};
}

std::vector<Value> apply_step(const StepCall& call) {
  Symbol node = node_of(call, call.step.attributes.get<std::string>("op"));
  if (node.heads().empty()) return {handle_of(std::move(node))};
  std::vector<Value> outputs;
  outputs.reserve(node.heads().size());
  for (size_t i = 0; i < node.heads().size(); ++i) outputs.emplace_back(handle_of(node.output(i)));
  return outputs;
}

std::vector<Value> group_step(const StepCall& call) {
  call.attributes({});
  Symbol group = Symbol::group(symbols_of(call));
  // Grouping a group with itself, over and over, would double it each time.
  if (std::ssize(group.heads()) > kMaxLayerPorts)
    fail("a group has at most {} outputs", kMaxLayerPorts);
  return {handle_of(std::move(group))};
}

std::vector<Value> after_step(const StepCall& call) {
  call.require_inputs(2);
  call.attributes({});
  if (call.object<Symbol>(0).heads().size() != 1)
    fail("After takes one output, and what it waits for");
  return {handle_of(call.object<Symbol>(0).after(call.object<Symbol>(1)))};
}

std::vector<Value> save_symbol(const StepCall& call) {
  call.require_inputs(1);
  const ShapeMode mode = parse_shape_mode(call.attributes({}, {"mode"}).get<std::string>("mode"));
  const std::string text = write_symbol_json(call.object<Symbol>(0), mode);
  return {Bytes(text.begin(), text.end())};
}

std::vector<Value> load_symbol(const StepCall& call) {
  register_scripted_operator();
  call.attributes({});
  return {handle_of(read_symbol_json(text_of(call.only_input<Bytes>())).symbol)};
}

// All that a symbol means, in words that depend on no mode and no file format.
std::vector<Value> describe_symbol(const StepCall& call) {
  call.require_inputs(1);
  call.attributes({});
  const SymbolGraph graph(call.object<Symbol>(0));
  std::string text;
  for (const GraphNode& node : graph.nodes) {
    TextAttributes attributes = node.source->attributes;
    for (const auto& [key, shape] : node.layer().shape_attributes)
      attributes[key] = to_string(shape);
    text += formatted("{} of [{}] after [{}]", node.source->title(), joined(node.inputs),
                      joined(node.control_dependencies));
    for (const auto& [key, value] : attributes) text += formatted(" {}={}", key, value);
    text += '\n';
  }
  text += formatted("arguments [{}] states [{}] outputs [{}]", joined(graph.arguments),
                    joined(graph.auxiliary_states), joined(graph.heads));
  return {Bytes(text.begin(), text.end())};
}

constexpr std::array<StateStep, 7> kSymbolSteps{{{"Variable", variable_step},
                                                 {"Apply", apply_step},
                                                 {"Group", group_step},
                                                 {"After", after_step},
                                                 {"SaveSymbol", save_symbol},
                                                 {"LoadSymbol", load_symbol},
                                                 {"DescribeSymbol", describe_symbol}}};

}  // namespace

std::span<const StateStep> symbol_steps() { return kSymbolSteps; }

}  // namespace tensorvet
