#pragma once

#include "models/model.hpp"
#include "search/results.hpp"

namespace tensorvet {

// What is known of each node of a model, those of its branches and loops included, over all the
// sets of inputs.
class NodeLedger {
 public:
  explicit NodeLedger(const Graph& model);

  size_t size() const { return nodes_.size(); }
  size_t rank_of(const Step& node) const { return nodes_.at(&node).rank; }  // In the model's order.

  void weigh(const Step& node, double work);
  void count(const Step& node, const Verdict& verdict);

  // A control step is judged only by what it gives as part of a program.
  void count_as_part(const Step& node, const Verdict& of_the_program);

  void sum_up(ModelCoverage& coverage) const;

 private:
  struct Record {
    size_t rank;
    std::string why_unjudged;
    std::optional<double> work;  // The most.
    bool is_judged = false;
    bool has_failed = false;
    bool ran_empty = false;
  };

  std::map<const Step*, Record> nodes_;
};

}  // namespace tensorvet
