#pragma once

#include <deque>
#include <numeric>

#include "choices/choices.hpp"
#include "models/extents.hpp"

namespace tensorvet {

// One value for each of a model's inputs.
struct Feeds {
  std::vector<Input> inputs;
  std::string extents;               // "batch=2, tokens=3"
  std::vector<double> work_by_node;  // As far as it can be foreseen.

  double work() const { return std::reduce(work_by_node.begin(), work_by_node.end()); }
};

// From a file of named arrays. Throws, naming the input, unless they are what the model takes.
Feeds read_feeds(const Graph& model, const Path& file);

// Valid feeds without end: a small ordinary one, then the edges of each dynamic extent, then
// random ones.
class FeedDrawer {
 public:
  // Throws if it finds no extents that the model takes.
  FeedDrawer(const Graph& model, const Strings& given_extents, uint64_t seed);

  Feeds next();
  bool has_edges_left() const { return !edges_.empty(); }

  // The edges that the model has turned out not to take, each with the reason.
  const Strings& refused() const { return refused_; }
  const ExtentRules& rules() const { return rules_; }

 private:
  Dims smallest_ordinary_extents();
  Dims random_extents();
  std::optional<Feeds> attempt(const Dims& extents);
  Feeds draw(const Dims& extents, bool as_stored);
  std::vector<Input> draw_inputs(const Dims& extents, bool as_stored);
  Tensor draw_tensor(const Graph::Parameter& feed, const Dims& dims,
                     std::optional<int64_t> index_limit);

  const Graph& model_;
  ExtentRules rules_;
  SeededChoices choices_;
  Dims ordinary_;
  double ordinary_work_ = 0;
  std::deque<Dims> edges_;
  Strings refused_;
  std::string last_refusal_;
  uint64_t drawn_ = 0;
};

}  // namespace tensorvet
