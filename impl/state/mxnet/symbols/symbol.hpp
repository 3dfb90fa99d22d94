#pragma once

#include <memory>

#include "state/mxnet/symbols/layer.hpp"

namespace tensorvet {

struct SymbolNode;
using NodePointer = std::shared_ptr<const SymbolNode>;

struct NodeOutput {
  NodePointer node;
  size_t position = 0;

  // "fc1_output", or a variable's own name.
  std::string name() const;

  bool operator==(const NodeOutput&) const = default;
};

// A node never changes, so symbols share them and no cycle can form.
struct SymbolNode {
  // Throws an Error that names the node.
  static NodePointer make(std::string_view op, std::string name, TextAttributes attributes,
                          ShapeMode mode, std::vector<NodeOutput> inputs,
                          std::vector<NodePointer> control_dependencies = {});

  SymbolNode() = default;
  SymbolNode(const SymbolNode&) = delete;
  SymbolNode& operator=(const SymbolNode&) = delete;
  ~SymbolNode();

  NodePointer with_edges(std::vector<NodeOutput> new_inputs,
                         std::vector<NodePointer> dependencies) const;

  bool is_variable() const { return layer.op == kVariable; }

  // "node 'fc1' (FullyConnected)", "variable 'data'"
  std::string title() const;

  // Throws if a shape among them has no spelling in that mode.
  TextAttributes attributes_in(ShapeMode wanted) const;

  std::string name;  // It need not be unique.
  TextAttributes attributes;
  ShapeMode mode = ShapeMode::legacy;  // Of the shapes among the attributes.
  Layer layer;
  std::vector<NodeOutput> inputs;
  std::vector<NodePointer> control_dependencies;
};

std::string node_title(std::string_view op, std::string_view name);

// A list of outputs, and all that they are computed from. It is cheap to copy.
class Symbol {
 public:
  explicit Symbol(std::vector<NodeOutput> heads);

  static Symbol variable(std::string name, TextAttributes attributes = {},
                         ShapeMode mode = ShapeMode::legacy);

  // Each output of `inputs` is one input of the node. Those left off at the end become variables,
  // such as fc1_weight, with the node's annotations. A node with no outputs gives a symbol with
  // none, which can only be waited for.
  static Symbol apply(std::string_view op, std::string name, const std::vector<Symbol>& inputs,
                      TextAttributes attributes = {}, ShapeMode mode = ShapeMode::legacy);

  // The same outputs, of nodes that have those of `earlier` as control dependencies.
  Symbol after(const Symbol& earlier) const;

  static Symbol group(const std::vector<Symbol>& symbols);

  const std::vector<NodeOutput>& heads() const { return heads_; }
  Symbol output(size_t position) const;
  Symbol output(std::string_view name) const;

  // Every visible output of every node.
  Symbol internals() const;

  // The same graph, with other symbols in place of the arguments of these names.
  Symbol compose(const std::map<std::string, Symbol>& replacements) const;

  // In depth-first order, which is the order of every list of arrays.
  Strings arguments() const;
  Strings auxiliary_states() const;
  Strings outputs() const;

  // Those of each node that has any, by its name.
  std::map<std::string, TextAttributes> attributes() const;

 private:
  explicit Symbol(NodePointer without_outputs) : without_outputs_(std::move(without_outputs)) {}

  std::vector<NodeOutput> heads_;
  NodePointer without_outputs_;
};

}  // namespace tensorvet
