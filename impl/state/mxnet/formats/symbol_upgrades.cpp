#include "state/mxnet/formats/symbol_upgrades.hpp"

#include <algorithm>
#include <array>

#include "state/mxnet/formats/symbol_json.hpp"

namespace tensorvet {
namespace {

constexpr std::array<std::string_view, 5> kOnceBareKeys{"ctx_group", "lr_mult", "wd_mult",
                                                        "force_mirroring", "mirror_stage"};

// As in weight_lr_mult, which is the lr_mult of the input weight.
struct KeyOfInput {
  std::string input;
  std::string key;
  std::string value;
};

// Renames the bare keys, and takes out those that are meant for an operator's input.
std::vector<KeyOfInput> mark_annotations(NodeRecord& node) {
  std::vector<KeyOfInput> moving;
  for (const auto& [key, value] : TextAttributes(node.attributes)) {
    for (const std::string_view bare : kOnceBareKeys) {
      const std::string marked = formatted("__{}__", bare);
      const bool moves = node.op != kVariable && key.ends_with(formatted("_{}", bare));
      if (key == bare || moves) node.attributes.erase(key);
      if (key == bare) node.attributes[marked] = value;
      if (moves) moving.push_back({key.substr(0, key.size() - bare.size() - 1), marked, value});
    }
  }
  return moving;
}

void upgrade_operator(std::vector<NodeRecord>& nodes, size_t number,
                      const std::vector<KeyOfInput>& moving, int64_t version, ShapeMode mode) {
  const Layer layer = make_layer(nodes[number].op, nodes[number].attributes, mode);
  const auto variable_for = [&](std::string_view input) -> NodeRecord* {
    const size_t position = std::ranges::find(layer.inputs, input) - layer.inputs.begin();
    const auto& edges = nodes[number].inputs;
    if (position >= std::min(edges.size(), layer.inputs.size())) return nullptr;
    return nodes[edges[position].node].op == kVariable ? &nodes[edges[position].node] : nullptr;
  };
  for (const auto& [input, key, value] : moving) {
    NodeRecord* variable = variable_for(input);
    if (variable == nullptr)
      fail("{} is given for '{}', which is none of its variables", key, input);
    variable->attributes[key] = value;
  }
  // Auxiliary states were not written.
  for (size_t i = nodes[number].inputs.size();
       version < 900 && i >= layer.arguments() && i < layer.inputs.size(); ++i) {
    nodes[number].inputs.push_back({nodes.size(), 0});
    nodes.push_back({std::string(kVariable), nodes[number].name + "_" + layer.inputs[i],
                     nodes[number].attributes});
  }
  const auto initialise = [&](std::string_view op, std::string_view input, std::string_view how) {
    NodeRecord* variable = version < 904 && layer.op == op ? variable_for(input) : nullptr;
    if (variable != nullptr) variable->attributes.emplace("__init__", how);
  };
  initialise("BatchNorm", "moving_mean", R"(["zero", {}])");
  initialise("BatchNorm", "moving_var", R"(["one", {}])");
  initialise("LeakyReLU", "gamma", R"(["Constant", {"value": 0.25}])");
}

}  // namespace

void upgrade_nodes(std::vector<NodeRecord>& nodes, int64_t mxnet_version, ShapeMode mode) {
  if (mxnet_version >= kWrittenMxnetVersion) return;
  std::vector<std::vector<KeyOfInput>> moving(nodes.size());
  std::ranges::transform(nodes, moving.begin(), mark_annotations);
  for (size_t i = 0; i < moving.size(); ++i) {
    NodeRecord& node = nodes[i];
    // It meant the whole array.
    const auto axis = node.attributes.find("axis");
    if (mxnet_version < 905 && (node.op == "argmax" || node.op == "argmin") &&
        axis != node.attributes.end() && axis->second == "-1")
      node.attributes.erase(axis);
    if (node.op == kVariable || (mxnet_version >= 904 && moving[i].empty())) continue;
    at_place(node_title(node.op, node.name),
             [&] { upgrade_operator(nodes, i, moving[i], mxnet_version, mode); });
  }
}

}  // namespace tensorvet
