#include "base/json.hpp"
#include "state/mxnet/formats/symbol_json.hpp"
#include "state/mxnet/symbols/symbol_graph.hpp"

// No JSON library has this layout, in which a comma keeps its space before a line break.

namespace tensorvet {
namespace {

std::string symbol_string(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    fail("'{}' is not UTF-8", printable(text));
  }
}

// `depth` counts the lists and objects around it.
std::string laid_out(std::string_view brackets, const Strings& items, int depth,
                     bool one_each_line) {
  const auto line = [&](int level) {
    return one_each_line ? "\n" + std::string(2 * size_t(level), ' ') : "";
  };
  return brackets[0] + line(depth + 1) + joined(items, ", " + line(depth + 1)) + line(depth) +
         brackets[1];
}

std::string symbol_list(const Strings& items, int depth) {
  return laid_out("[]", items, depth, items.size() > 10);
}

std::string symbol_object(const Strings& members, int depth) {
  return laid_out("{}", members, depth, members.size() > 1);
}

std::string number_list(const std::vector<size_t>& numbers, int depth) {
  Strings items;
  for (const size_t number : numbers) items.push_back(std::to_string(number));
  return symbol_list(items, depth);
}

std::string edge_list(const SymbolGraph& graph, const ValueIds& ids,
                      const std::vector<size_t>& versions, int depth) {
  Strings items;
  for (size_t i = 0; i < ids.size(); ++i)
    items.push_back(formatted("[{}, {}, {}]", graph.producers[ids[i]],
                              graph.output(ids[i]).position, versions[i]));
  return symbol_list(items, depth);
}

std::string node_object(const SymbolGraph& graph, const GraphNode& node,
                        const std::vector<size_t>& versions, ShapeMode mode) {
  Strings attributes;
  for (const auto& [key, value] : node.source->attributes_in(mode))
    attributes.push_back(symbol_string(key) + ": " + symbol_string(value));
  Strings members{"\"op\": " + symbol_string(node.layer().op),
                  "\"name\": " + symbol_string(node.source->name)};
  if (!attributes.empty()) members.push_back("\"attrs\": " + symbol_object(attributes, 3));
  members.push_back("\"inputs\": " + edge_list(graph, node.inputs, versions, 3));
  if (!node.control_dependencies.empty())
    members.push_back("\"control_deps\": " + number_list(node.control_dependencies, 3));
  return symbol_object(members, 2);
}

}  // namespace

std::string write_symbol_json(const Symbol& symbol, ShapeMode mode) {
  const SymbolGraph graph(symbol);
  const std::vector<std::vector<size_t>> versions = graph.input_versions();
  Strings nodes;
  std::vector<size_t> variables;
  std::vector<size_t> first_outputs;
  for (const GraphNode& node : graph.nodes) {
    if (node.source->is_variable()) variables.push_back(nodes.size());
    first_outputs.push_back(node.first_output);
    nodes.push_back(node_object(graph, node, versions[nodes.size()], mode));
  }
  first_outputs.push_back(graph.values());
  Strings tags{formatted(R"("mxnet_version": ["int", {}])", kWrittenMxnetVersion)};
  if (mode == ShapeMode::numpy) tags.emplace(tags.begin(), R"("is_np_shape": ["int", 1])");
  return symbol_object(
      {"\"nodes\": " + laid_out("[]", nodes, 1, true),
       "\"arg_nodes\": " + number_list(variables, 1),
       "\"node_row_ptr\": " + number_list(first_outputs, 1),
       "\"heads\": " + edge_list(graph, graph.heads, std::vector<size_t>(graph.heads.size()), 1),
       "\"attrs\": " + symbol_object(tags, 1)},
      0);
}

}  // namespace tensorvet
