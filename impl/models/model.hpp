#pragma once

#include <set>

#include "base/files.hpp"
#include "case/case.hpp"

namespace tensorvet {

// A model is a Graph that the user has fixed. Its weights are the constants, and its inputs are
// still to be drawn.

inline constexpr size_t kMaxModelNodes = 20'000;

// What read_model.py has put into this folder, which must outlast the model. A weight that is also
// an input is not `constant`.
Graph unpacked_model(const Path& folder);

// An extent that an input does not declare is a symbol.
Graph model_of(const Case& the_case);

inline bool is_foreign(const Step& node) { return node.op == kForeignStep; }
// For an operator that the reference has, in a form that it refuses.
Step as_foreign(Step node);
// As the model has it, also if it is foreign.
std::string op_of(const Step& node);
// Its own, or that of its first output.
std::string name_of_node(const Step& node);
// "Softmax node '/layer.3/Softmax'"
std::string title_of(const Step& node);

// Positions in a model's steps, ascending.
using NodeSet = std::vector<size_t>;

// A model as it runs on one set of inputs.
struct ModelRun {
  const Graph& model;
  uint64_t variant = 0;
  // By name: the weights, the inputs, and what the nodes have given so far.
  std::map<std::string, Input> values;
  std::vector<double> work;                  // Of each node.
  std::map<std::string, size_t> containers;  // The node that makes each sequence and optional.
  std::set<size_t> refused;                  // By the reference, so that they are foreign.

  // The weights, unless an input takes the place of one.
  void begin(const std::vector<Input>& inputs);

  bool has_inputs_of(const Step& step) const;
  void keep(const Strings& names, const std::vector<Tensor>& results);

  // Those nodes as a case, with what they read from outside as its inputs. It observes the model's
  // outputs among their results, and those that none of them reads. The makers of the sequences
  // that they read come along.
  Case cut_out(NodeSet nodes) const;
  Case alone(const Step& step) const;
  double work_in(const NodeSet& nodes) const;
};

}  // namespace tensorvet
