#pragma once

#include "search/plan.hpp"
#include "search/results.hpp"

namespace tensorvet {

// Each crash costs a new worker, and each hang its whole time limit. Once a defect has cost many,
// cases like it are skipped.
class Losses {
 public:
  // Returns how often that subject has stalled.
  uint64_t count_stall(const std::string& subject) { return ++stalls_[subject]; }

  // A graph that costs a worker through one of its steps has no finding to be counted in.
  void count_graph(const Case& graph, const WrongAlone& step);

  bool rule_out(const Task& task, const Case& the_case, const Results& results) const;

 private:
  struct LostGraphs {
    std::string op;
    bool has_empty_input;
    Kind kind;

    auto operator<=>(const LostGraphs&) const = default;
  };

  std::map<LostGraphs, uint64_t> graphs_;
  std::map<std::string, uint64_t> stalls_;
};

}  // namespace tensorvet
