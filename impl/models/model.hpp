#pragma once

#include <map>

#include "base/files.hpp"
#include "harness/case.hpp"

namespace tensorvet {

inline constexpr size_t kMaxModelNodes = 20'000;

// A graph that the user has fixed. Its inputs are still to be drawn.
struct Model {
  struct Feed {
    std::string name;
    DType dtype;
    Dims extents;                  // Shape::kUnknown where it is dynamic.
    Strings symbols;               // There, the name that the extent shares with others.
    std::optional<Tensor> stored;  // What a case file has for it.
  };

  struct Node {
    std::string name;
    Step step;

    bool is_foreign() const { return step.op == kForeignStep; }

    // As the model has it, also if it is foreign.
    std::string op() const;

    // "Softmax node '/layer.3/Softmax'"
    std::string title() const;
  };

  // What _model.py has unpacked into this folder, which must outlast the model.
  static Model unpacked(const Path& folder);

  // Its constants are the weights. An extent that an input does not declare is dynamic.
  static Model of_case(const Case& the_case);

  // The names of the dynamic extents, each once.
  Strings symbols() const;

  std::vector<Feed> feeds;
  std::vector<Input> weights;
  std::vector<Node> nodes;  // In an order in which they can run.
  Strings outputs;
  int64_t opset = 0;
  uint64_t variant = 0;
};

// By name: the weights, the feeds, and what the nodes have given so far.
using ModelValues = std::map<std::string, Input>;

// Positions in a model's nodes, ascending.
using NodeSet = std::vector<size_t>;

// Those nodes as a case, with what they read from outside as its inputs. It observes the model's
// outputs among their results, and those that none of them reads.
Case cut_out(const Model& model, const NodeSet& nodes, const ModelValues& values);

// A view of the positions from `begin` to `end` on one axis.
Tensor stretch_of(const Tensor& tensor, int64_t axis, int64_t begin, int64_t end);

}  // namespace tensorvet
