#include "base/json_node.hpp"
#include "state/mxnet/formats/symbol_json.hpp"
#include "state/mxnet/formats/symbol_upgrades.hpp"
#include "state/mxnet/symbols/symbol_graph.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMaxSymbolNodes = 2'000'000;

size_t node_number(const JsonNode& json, size_t nodes) {
  const auto number = static_cast<size_t>(json.extent());
  if (number >= nodes) json.reject(formatted("there is no node {} among the {}", number, nodes));
  return number;
}

// The third number is a version, which follows from the graph.
NodeRecord::Edge read_edge(const JsonNode& json, size_t nodes) {
  const Dims numbers = json.list(&JsonNode::extent, 3);
  if (numbers.size() < 2) json.expected("[node, output] or [node, output, version]");
  return {node_number(JsonNode(json.json()[0], &json), nodes), static_cast<size_t>(numbers[1])};
}

NodeRecord read_node_record(const JsonNode& json, size_t nodes) {
  NodeRecord node{json["op"].text(), json["name"].text()};
  at_place(node_title(node.op, node.name), [&] {
    json.allow_only(
        {"op", "name", "attrs", "attr", "param", "inputs", "control_deps", "backward_source_id"});
    // Where two have a key, the later one wins.
    for (const std::string_view era : {"param", "attr", "attrs"}) {
      if (!json.has(era)) continue;
      json[era].for_each_member([&](const std::string& key, const JsonNode& value) {
        node.attributes[key] = value.text();
      });
    }
    node.inputs = json["inputs"].list([&](const JsonNode& edge) { return read_edge(edge, nodes); },
                                      kMaxLayerPorts);
    if (!json.has("control_deps")) return;
    node.control_dependencies =
        json["control_deps"].list([&](const JsonNode& other) { return node_number(other, nodes); });
  });
  return node;
}

// As in "mxnet_version": ["int", 10901].
int64_t tagged_integer(const JsonNode& root, std::string_view key, int64_t fallback) {
  if (!root.has("attrs")) return fallback;
  const JsonNode attributes = root["attrs"];
  if (!attributes.has(key)) return fallback;
  const JsonNode pair = attributes[key];
  if (!pair.json().is_array() || pair.json().size() != 2 || pair.json()[0] != "int")
    pair.expected("[\"int\", a number]");
  return JsonNode(pair.json()[1], &pair, {}, 1).integer();
}

// Records may come in any order, so each is made once all that it reads has been.
std::vector<NodePointer> link_nodes(std::vector<NodeRecord>& records, ShapeMode mode,
                                    size_t max_values) {
  std::vector<NodePointer> nodes(records.size());
  std::vector<size_t> edges_followed(records.size());
  std::vector<size_t> path;
  size_t values = 0;
  const auto enter = [&](size_t number) {
    if (nodes[number]) return;
    if (edges_followed[number] > 0)
      fail("{} is part of a cycle", node_title(records[number].op, records[number].name));
    path.push_back(number);
  };
  for (size_t first = 0; first < records.size(); ++first) {
    for (enter(first); !path.empty();) {
      const size_t number = path.back();
      NodeRecord& record = records[number];
      const size_t edge = edges_followed[number]++;
      if (edge < record.inputs.size() + record.control_dependencies.size()) {
        enter(edge < record.inputs.size()
                  ? record.inputs[edge].node
                  : record.control_dependencies[edge - record.inputs.size()]);
        continue;
      }
      std::vector<NodeOutput> inputs;
      inputs.reserve(record.inputs.size());
      for (const auto& [node, output] : record.inputs) inputs.push_back({nodes[node], output});
      nodes[number] =
          SymbolNode::make(record.op, std::move(record.name), std::move(record.attributes), mode,
                           std::move(inputs), taken(nodes, record.control_dependencies));
      values += nodes[number]->layer.outputs.size();
      if (values > max_values)
        fail("the nodes have more than {} outputs, the limit for a file of this size",
             with_commas(max_values));
      path.pop_back();
    }
  }
  return nodes;
}

}  // namespace

// An array file has a zero among its first eight bytes, or a magic.
bool looks_like_symbol_json(std::string_view first_bytes) {
  if (first_bytes.starts_with("\xEF\xBB\xBF")) first_bytes.remove_prefix(3);
  const size_t start = first_bytes.find_first_not_of(" \t\r\n");
  return first_bytes.find('\0') == std::string_view::npos && start != std::string_view::npos &&
         first_bytes[start] == '{';
}

SymbolFile read_symbol_json(std::string_view text) {
  const Json json = parse_json(text);
  const JsonNode root(json);
  const JsonNode listed = root["nodes"];
  root.allow_only({"nodes", "arg_nodes", "node_row_ptr", "heads", "attrs"});
  const int64_t version = tagged_integer(root, "mxnet_version", 800);
  const ShapeMode mode =
      tagged_integer(root, "is_np_shape", 0) == 0 ? ShapeMode::legacy : ShapeMode::numpy;
  const size_t count = listed.json().size();
  std::vector<NodeRecord> records = listed.list(
      [&](const JsonNode& node) { return read_node_record(node, count); }, kMaxSymbolNodes);
  root["arg_nodes"].for_each_item(SIZE_MAX, [&](const JsonNode& item) {
    const NodeRecord& record = records[node_number(item, count)];
    if (record.op != kVariable) item.reject(node_title(record.op, record.name) + " is no variable");
  });
  upgrade_nodes(records, version, mode);
  // A node takes few bytes to claim many outputs, and a real file reads nearly all of them.
  const std::vector<NodePointer> nodes =
      link_nodes(records, mode, 4 * kMaxLayerPorts + text.size() / 8);
  const JsonNode heads = root["heads"];
  std::vector<NodeOutput> outputs = heads.list([&](const JsonNode& head) {
    const NodeRecord::Edge edge = read_edge(head, count);
    return NodeOutput{nodes[edge.node], edge.output};
  });
  return {heads.here([&] { return Symbol(std::move(outputs)); }), mode, version};
}

}  // namespace tensorvet
