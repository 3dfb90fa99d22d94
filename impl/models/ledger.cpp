#include "models/ledger.hpp"

#include "ops/control/unroll.hpp"

namespace tensorvet {

NodeLedger::NodeLedger(const Graph& model) {
  for_each_step_within(model.steps, [&](const Step& node) {
    nodes_.emplace(&node, Record{nodes_.size(), "no input took its branch"});
  });
  for (const Step& node : model.steps) nodes_.at(&node).why_unjudged = "the run ended before it";
}

void NodeLedger::weigh(const Step& node, double work) {
  std::optional<double>& most = nodes_.at(&node).work;
  most = std::max(most.value_or(0), work);
}

void NodeLedger::count(const Step& node, const Verdict& verdict) {
  Record& record = nodes_.at(&node);
  const bool has_a_bound =
      !verdict.is_loose && verdict.judged_elements > verdict.undetermined_elements;
  const bool is_empty =
      !verdict.unsupported && verdict.judged_elements + verdict.undetermined_elements == 0;
  record.has_failed = record.has_failed || verdict.has_a_defect();
  record.is_judged = record.is_judged || verdict.failure || (!verdict.unsupported && has_a_bound);
  record.ran_empty = record.ran_empty || is_empty;
  if (!is_empty)
    record.why_unjudged =
        verdict.unsupported.value_or("most of it has no bound that tells right from wrong");
}

void NodeLedger::count_as_part(const Step& node, const Verdict& of_the_program) {
  weigh(node, 0);
  Record& record = nodes_.at(&node);
  record.is_judged = record.is_judged || !of_the_program.unsupported;
  record.why_unjudged = of_the_program.unsupported.value_or("");
}

void NodeLedger::sum_up(ModelCoverage& coverage) const {
  double all = 0;
  double judged = 0;
  double failed = 0;
  size_t measured = 0;
  coverage.standings.resize(nodes_.size());
  for (const auto& [step, node] : nodes_) {
    // One that only ever met empty tensors was judged in all that it did.
    const bool is_judged = node.is_judged || (node.ran_empty && node.work == 0);
    is_judged ? ++coverage.judged_nodes : ++coverage.unjudged_reasons[node.why_unjudged];
    coverage.standings[node.rank] = {name_of_node(*step), op_of(*step), node.work.value_or(0),
                                     node.has_failed, is_judged ? "" : node.why_unjudged};
    all += node.work.value_or(0);
    judged += is_judged ? node.work.value_or(0) : 0;
    failed += node.has_failed ? node.work.value_or(0) : 0;
    measured += node.work ? 1 : 0;
  }
  if (all == 0) return;
  // A node that never ran, and whose work could not be foreseen, counts as an average one.
  if (measured < nodes_.size())
    all *= static_cast<double>(nodes_.size()) / static_cast<double>(measured);
  coverage.judged_share = judged / all;
  coverage.failed_share = failed / all;
}

}  // namespace tensorvet
