#include "search/campaign/losses.hpp"

#include <algorithm>

#include "search/topics.hpp"

namespace tensorvet {
namespace {

// The allowance grows as the run does, since most cases like it may be sound.
uint64_t allowed_losses(Kind kind, uint64_t cases_so_far) {
  return kind == Kind::hang ? 1 + cases_so_far / 5000 : 12 + cases_so_far / 200;
}

}  // namespace

void Losses::count_graph(const Case& graph, const WrongAlone& step) {
  ++graphs_[{step.op, Conditions::edges_of(graph).has(Conditions::kEmpty), step.failure.kind}];
}

bool Losses::rule_out(const Task& task, const Case& the_case, const Results& results) const {
  const std::string subject = topic_of(task, the_case).subject;
  if (stalls_.contains(subject) && stalls_.at(subject) > kToleratedStalls) return true;
  const Strings ops = causal_ops(the_case);
  const Conditions edges = Conditions::edges_of(the_case);
  const auto is_like_a_graph = [&](const auto& counted) {
    const auto& [lost, count] = counted;
    return (task.property->subject == Subject::graphs || the_case.is_a_sequence) &&
           std::ranges::binary_search(ops, lost.op) &&
           lost.has_empty_input == edges.has(Conditions::kEmpty) &&
           count >= allowed_losses(lost.kind, 0);
  };
  const auto is_like_a_finding = [&](const Finding& finding) {
    const Kind kind = finding.failure.kind;
    return finding.failure.cost_a_worker && std::ranges::includes(ops, finding.cause.ops) &&
           finding.cause.edge_conditions.within(edges) &&
           finding.cases >= allowed_losses(kind, results.by_subject.at(task.subject).all.total()) &&
           (kind == Kind::hang || !(finding.seen_in & dtypes_of(the_case)).empty());
  };
  return std::ranges::any_of(graphs_, is_like_a_graph) ||
         std::ranges::any_of(results.findings, is_like_a_finding);
}

}  // namespace tensorvet
