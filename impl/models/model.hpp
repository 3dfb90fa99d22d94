#pragma once

#include "base/files.hpp"
#include "case/case.hpp"

namespace tensorvet {

// A model is a Graph that the user has fixed. Its weights are the constants, and its inputs are
// still to be drawn.

inline constexpr size_t kMaxModelNodes = 20'000;

// What _model.py has unpacked into this folder, which must outlast the model.
Graph unpacked_model(const Path& folder);

// An extent that an input does not declare is a symbol.
Graph model_of(const Case& the_case);

inline bool is_foreign(const Step& node) { return node.op == kForeignStep; }
// As the model has it, also if it is foreign.
std::string op_of(const Step& node);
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
  std::vector<double> work;  // Of each node.

  // Those nodes as a case, with what they read from outside as its inputs. It observes the model's
  // outputs among their results, and those that none of them reads.
  Case cut_out(const NodeSet& nodes) const;
  double work_in(const NodeSet& nodes) const;
};

}  // namespace tensorvet
