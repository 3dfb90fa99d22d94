#include "models/model_findings.hpp"

#include <algorithm>
#include <set>

#include "models/small_finding.hpp"

namespace tensorvet {
namespace {

std::string command_of_a_comparison(const ModelOptions& options) {
  Strings words{"tensorvet",  "check",     options.campaign.backend.name, "--graph",
                options.file, "--against", options.original_file};
  if (options.max_error) words.push_back(formatted("--max-error={}", *options.max_error));
  if (options.inputs) words.push_back("--inputs=" + options.inputs->string());
  for (const std::string& extent : options.extents) words.push_back("--extent=" + extent);
  return joined(words, " ", shell_word);
}

}  // namespace

ModelFindings::ModelFindings(Properties properties, Backend& backend, const ModelOptions& options,
                             const NodeLedger& ledger, Results& results, ModelCoverage& coverage,
                             std::function<bool()> should_stop)
    : node_property_(property_for(properties, Subject::operators)),
      graph_property_(property_for(properties, Subject::graphs)),
      backend_(backend),
      options_(options),
      ledger_(ledger),
      results_(results),
      coverage_(coverage),
      should_stop_(std::move(should_stop)) {}

bool ModelFindings::add_node(const Step& node, const Case& alone, const NodeRun& run,
                             const Failure& failure) {
  const bool is_empty =
      std::ranges::any_of(alone.inputs, [](const Input& it) { return it.tensor.size() == 0; });
  Cause cause{failure.kind, failure.signature, ops_of(alone)};
  cause.edge_conditions.add(Conditions::kEmpty, is_empty);
  if (buckets_.count({{cause}}, results_.findings) != nullptr) return true;
  const TimeAllowance allowance(backend_, run.work);
  std::optional<Finding> finding = finding_at({&node}, alone, run.verdict, node_property_);
  if (!finding) return false;
  buckets_.begin({{cause}, std::move(*finding)}, {{cause}}, results_.findings);
  blame(node, failure.kind);
  return true;
}

std::optional<size_t> ModelFindings::add_program(const Nodes& nodes, const Case& part,
                                                 const Verdict& verdict) {
  std::optional<Finding> finding = finding_at(nodes, part, verdict, graph_property_);
  if (!finding) return std::nullopt;
  return results_.add(std::move(*finding));
}

std::optional<size_t> ModelFindings::add_unstorable(
    const Nodes& nodes, const Case& part, const std::function<std::optional<Failure>()>& rerun) {
  std::set<std::string> ops;
  for (const Step* node : nodes) ops.insert(op_of(*node));
  const auto known = std::ranges::find_if(results_.findings, [&](const Finding& it) {
    return !it.has_case() && it.failure.signature != "overflow" &&
           std::ranges::equal(it.cause.ops, ops);
  });
  if (known != results_.findings.end()) {
    ++known->cases;
    return known - results_.findings.begin();
  }
  backend_.start_afresh();
  const std::optional<Failure> failure = rerun();
  if (!failure) return std::nullopt;
  Finding finding(Case{std::string(graph_property_.name)}, *failure, options_.campaign.backend);
  finding.cause.ops.assign(ops.begin(), ops.end());
  try {
    finding.reproducer = backend_.reproducer(part, {*failure});
  } catch (const Unsupported& reason) {
    finding.why_no_reproducer = reason.what();
  }
  place_at(nodes, finding);
  return results_.add(std::move(finding));
}

void ModelFindings::add_loss(const Nodes& nodes, const Failure& failure) {
  Finding finding(Case{std::string(graph_property_.name)}, failure, options_.campaign.backend);
  finding.why_no_reproducer = "the two models show it";
  finding.command = command_of_a_comparison(options_);
  for (const Step* node : nodes) finding.cause.ops.push_back(op_of(*node));
  place_at(nodes, finding);
  results_.add(std::move(finding));
}

void ModelFindings::blame(const Step& node, Kind kind) {
  if (kind >= worst_) return;
  worst_ = kind;
  if (first_blamed_ != nullptr && ledger_.rank_of(node) > ledger_.rank_of(*first_blamed_)) {
    coverage_.first_lesser_node = name_of_node(*first_blamed_);
  } else {
    first_blamed_ = &node;
  }
  coverage_.first_wrong_node = name_of_node(node);
}

// Empty for a stall.
std::optional<Finding> ModelFindings::finding_at(const Nodes& nodes, const Case& failing,
                                                 const Verdict& verdict, const Property& property) {
  std::optional<Finding> finding =
      small_finding(Finding::of(failing, verdict, options_.campaign.backend),
                    {property.check, backend_}, should_stop_);
  if (finding) place_at(nodes, *finding);
  return finding;
}

void ModelFindings::place_at(const Nodes& nodes, Finding& finding) const {
  finding.origin = options_.file;
  for (const Step* node : nodes) finding.nodes.push_back(name_of_node(*node));
}

}  // namespace tensorvet
