#pragma once

#include "models/check_model.hpp"
#include "models/ledger.hpp"
#include "models/node_run.hpp"

namespace tensorvet {

// Makes findings of what goes wrong in a model, and names the node that matters.
class ModelFindings {
 public:
  using Nodes = std::vector<const Step*>;

  ModelFindings(Properties properties, Backend& backend, const ModelOptions& options,
                const NodeLedger& ledger, Results& results, ModelCoverage& coverage,
                std::function<bool()> should_stop);

  // Of a node that has run alone, and whose verdict has this failure. Returns false for a stall,
  // which leaves no finding.
  bool add_node(const Step& node, const Case& alone, const NodeRun& run, const Failure& failure);

  // Of nodes that fail as one program. It and the next return the finding's place, or nothing if a
  // new worker does not confirm it.
  std::optional<size_t> add_program(const Nodes& nodes, const Case& part, const Verdict& verdict);

  // For nodes that no case file can hold. `rerun` is given a new worker.
  std::optional<size_t> add_unstorable(const Nodes& nodes, const Case& part,
                                       const std::function<std::optional<Failure>()>& rerun);

  // A finding about the model, and not about the backend.
  void add_loss(const Nodes& nodes, const Failure& failure);

  // An early node that is an ulp off is not the one that matters, if a later one is broken.
  void blame(const Step& node, Kind kind);

 private:
  std::optional<Finding> finding_at(const Nodes& nodes, const Case& failing, const Verdict& verdict,
                                    const Property& property);
  void place_at(const Nodes& nodes, Finding& finding) const;

  const Property& node_property_;
  const Property& graph_property_;
  Backend& backend_;
  const ModelOptions& options_;
  const NodeLedger& ledger_;
  Results& results_;
  ModelCoverage& coverage_;
  std::function<bool()> should_stop_;

  Buckets buckets_;
  Kind worst_ = Kind::convention;
  const Step* first_blamed_ = nullptr;
};

}  // namespace tensorvet
