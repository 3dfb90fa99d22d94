#include "models/check_model.hpp"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "models/feeds.hpp"
#include "models/hidden_run.hpp"
#include "models/node_run.hpp"
#include "models/small_finding.hpp"
#include "search/gaps.hpp"
#include "tensor/mapped_storage.hpp"

namespace tensorvet {
namespace {

// Without --cases or --time, random inputs follow the edges until either of these is reached.
constexpr uint64_t kDefaultInputs = 12;
constexpr double kDefaultWork = 3e9;

constexpr int kSuspectsInARun = 4;

// A crash is wrong whatever the nodes were to compute.
bool needs_no_bound(const Failure& failure) {
  return failure.kind != Kind::value && failure.kind != Kind::accuracy &&
         failure.kind != Kind::shape;
}

bool is_gross(const Failure& difference) { return difference.kind != Kind::accuracy; }

// Of a node that the reference cannot count for. With two operands it is taken for a product,
// which is where such nodes spend their time.
double guessed_work(const Case& node, const std::vector<Tensor>& results) {
  std::vector<double> sizes{0, 0};
  for (const Input& input : node.inputs) sizes.push_back(static_cast<double>(input.tensor.size()));
  std::ranges::sort(sizes, std::greater());
  double largest = results.empty() ? sizes[0] : 0;
  for (const Tensor& result : results)
    largest = std::max(largest, static_cast<double>(result.size()));
  return largest + std::sqrt(sizes[0] * sizes[1] * largest);
}

class ModelCheck {
 public:
  ModelCheck(Properties properties, const Graph& model, Backend& backend,
             const ModelOptions& options, const CampaignListener& listener, Results& results,
             ModelCoverage& coverage)
      : node_property_(property_for(properties, Subject::operators)),
        graph_property_(property_for(properties, Subject::graphs)),
        model_(model),
        backend_(backend),
        options_(options),
        listener_(listener),
        results_(results),
        coverage_(coverage),
        nodes_(model.steps.size()),
        run_{model, options.variant} {}

  bool should_stop(double grace_seconds = 0) const {
    const std::optional<double>& seconds = options_.campaign.seconds;
    return interrupted() || (seconds && seconds_since(start_) >= *seconds + grace_seconds);
  }

  void run(const Feeds& feeds) {
    run_.values.clear();
    for (const auto* inputs : {&model_.constants, &feeds.inputs}) {
      for (const Input& input : *inputs) run_.values.emplace(input.name, input);
    }
    coverage_.inputs.push_back(feeds.extents);
    run_.work.assign(model_.steps.size(), 0);
    // A node that never runs may be most of the model.
    for (size_t node = 0; node < model_.steps.size(); ++node) {
      if (feeds.work_by_node[node] > 0) weigh(node, feeds.work_by_node[node]);
    }
    NodeSet right;
    for (size_t node = 0; node < model_.steps.size(); ++node) {
      if (should_stop()) return;
      if (run_alone(node)) right.push_back(node);
      results_.seconds = seconds_since(start_);
      if (listener_.on_progress) listener_.on_progress(results_);
    }
    if (backend_.capabilities().graphs && right.size() > 1) run_hidden(right, feeds);
    coverage_.is_finished = true;
  }

  void sum_up() {
    results_.seconds = seconds_since(start_);
    double all = 0;
    double judged = 0;
    double failed = 0;
    size_t measured = 0;
    for (const NodeRecord& node : nodes_) {
      // One that only ever met empty tensors was judged in all that it did.
      const bool is_judged = node.is_judged || (node.ran_empty && node.work == 0);
      is_judged ? ++coverage_.judged_nodes : ++coverage_.unjudged_reasons[node.why_unjudged];
      all += node.work.value_or(0);
      judged += is_judged ? node.work.value_or(0) : 0;
      failed += node.has_failed ? node.work.value_or(0) : 0;
      measured += node.work ? 1 : 0;
    }
    if (all == 0) return;
    // A node that never ran, and whose work could not be foreseen, counts as an average one.
    if (measured < nodes_.size())
      all *= static_cast<double>(nodes_.size()) / static_cast<double>(measured);
    coverage_.judged_share = judged / all;
    coverage_.failed_share = failed / all;
  }

 private:
  // Over all the sets of inputs.
  struct NodeRecord {
    std::optional<double> work;  // The most.
    bool is_judged = false;
    bool has_failed = false;
    bool ran_empty = false;
    std::string why_unjudged = "the run ended before it";
  };

  struct Suspect {
    NodeSet nodes;
    std::optional<size_t> finding;  // Empty if its bounds admit the difference.
  };

  // Returns whether later nodes read the backend's own results, and those are not wrong.
  bool run_alone(size_t position) {
    const Step& node = model_.steps[position];
    const auto is_there = [&](const std::string& name) {
      return name.empty() || run_.values.contains(name);
    };
    if (!std::ranges::all_of(node.inputs, is_there)) {
      count(position, {}, {.unsupported = "it reads what a node that could not run would give"});
      return false;
    }
    Case alone = run_.cut_out({position});
    for (Input& input : alone.inputs) input.declared.reset();
    return is_foreign(node) ? run_foreign(position, alone) : run_native(position, alone);
  }

  bool run_native(size_t position, Case& alone) {
    alone.property = node_property_.name;
    NodeRun run;
    try {
      run = run_node(alone, backend_, options_.campaign.jobs);
    } catch (const WorkerLost&) {
      throw;
    } catch (const Error& error) {
      run.verdict.unsupported = formatted("the reference refuses it: {}", error.what());
    }
    keep(alone.observe, run.results);
    weigh(position, run.results.empty() ? guessed_work(alone, {}) : run.work);
    if (run.verdict.failure && !record(position, alone, run, *run.verdict.failure))
      run.verdict = {.unsupported = "it stalled, and did not in a new worker"};
    count(position, dtypes_of(alone), run.verdict);
    results_.by_subject[op_of(model_.steps[position])].strength.count(alone, run.verdict);
    if (run.verdict.is_sampled) coverage_.sampled_nodes.insert(name_of(position));
    for (const Input& input : alone.inputs) release_pages(input.tensor.storage());
    return !run.verdict.unsupported && !run.verdict.failure;
  }

  bool run_foreign(size_t position, Case& alone) {
    alone.property = graph_property_.name;
    const auto outcome_on = [&](Backend& backend) {
      const TimeAllowance allowance(backend, kDefaultWork / 10);
      return backend.run(alone);
    };
    const auto keeps = [&](const Outcome& outcome) {
      std::vector<Tensor> results;
      for (const Value& value : outcome.values) {
        if (const auto* tensor = std::get_if<Tensor>(&value)) results.push_back(*tensor);
      }
      weigh(position, guessed_work(alone, results));
      if (results.size() == alone.observe.size()) keep(alone.observe, results);
      return results.size() == alone.observe.size();
    };
    Verdict verdict{.unsupported = "the reference has no " + op_of(model_.steps[position])};
    const Outcome outcome = backend_.capabilities().onnx ? outcome_on(backend_) : Outcome{};
    if (outcome.fault &&
        add_unstorable({position}, alone, [&] { return outcome_on(backend_).fault; })) {
      verdict = {outcome.fault};
      blame(position, outcome.fault->kind);
    }
    count(position, {}, verdict);
    if (backend_.capabilities().onnx && keeps(outcome)) return true;
    if (!stand_in_) stand_in_ = options_.make_stand_in();
    keeps(outcome_on(*stand_in_));
    return false;
  }

  void weigh(size_t position, double work) {
    run_.work[position] = work;
    nodes_[position].work = std::max(nodes_[position].work.value_or(0), work);
  }

  void keep(const Strings& names, const std::vector<Tensor>& results) {
    for (size_t i = 0; i < results.size(); ++i)
      run_.values.emplace(names[i], Input{names[i], results[i]});
  }

  void count(size_t position, DTypeSet dtypes, const Verdict& verdict) {
    results_.count(op_of(model_.steps[position]), dtypes, verdict);
    // Of the model as a whole. Many an operator rightly gives nothing but zeros in it.
    results_.evidence[{"model"}].count(verdict.unsupported ? Verdict{.vacuous = true} : verdict);
    if (!is_foreign(model_.steps[position]) &&
        std::ranges::count(backend_.capabilities().operators, op_of(model_.steps[position]),
                           &OperatorSupport::op) > 0)
      coverage_.bound_operators[op_of(model_.steps[position])].count(verdict);
    NodeRecord& node = nodes_[position];
    const bool has_failed = verdict.failure && verdict.failure->kind != Kind::convention;
    const bool has_a_bound =
        !verdict.is_loose && verdict.judged_elements > verdict.undetermined_elements;
    const bool is_empty =
        !verdict.unsupported && verdict.judged_elements + verdict.undetermined_elements == 0;
    node.has_failed = node.has_failed || has_failed;
    node.is_judged = node.is_judged || verdict.failure || (!verdict.unsupported && has_a_bound);
    node.ran_empty = node.ran_empty || is_empty;
    if (!is_empty)
      node.why_unjudged =
          verdict.unsupported.value_or("most of it has no bound that tells right from wrong");
  }

  // Returns false for a stall, which leaves no finding.
  bool record(size_t position, const Case& alone, const NodeRun& run, const Failure& failure) {
    const bool is_empty =
        std::ranges::any_of(alone.inputs, [](const Input& it) { return it.tensor.size() == 0; });
    Cause cause{failure.kind, failure.signature, ops_of(alone)};
    cause.edge_conditions.add(Conditions::kEmpty, is_empty);
    if (buckets_.count({{cause}}, results_.findings) != nullptr) return true;
    const TimeAllowance allowance(backend_, run.work);
    std::optional<Finding> finding = finding_at({position}, alone, run.verdict, node_property_);
    if (!finding) return false;
    buckets_.begin({{cause}, std::move(*finding)}, {{cause}}, results_.findings);
    blame(position, failure.kind);
    return true;
  }

  // An early node that is an ulp off is not the one that matters, if a later one is broken.
  void blame(size_t position, Kind kind) {
    if (kind >= worst_) return;
    worst_ = kind;
    if (!coverage_.first_wrong_node.empty() && position > first_blamed_)
      coverage_.first_lesser_node = name_of(first_blamed_);
    first_blamed_ = std::min(first_blamed_, position);
    coverage_.first_wrong_node = name_of(position);
  }

  std::string name_of(size_t position) const {
    const Step& node = model_.steps[position];
    return node.name.empty() ? node.outputs.front() : node.name;
  }

  // Empty for a stall.
  std::optional<Finding> finding_at(const NodeSet& nodes, const Case& failing,
                                    const Verdict& verdict, const Property& property) {
    std::optional<Finding> finding = small_finding(
        Finding::of(failing, verdict, options_.campaign.backend), {property.check, backend_},
        [&] { return should_stop(kShrinkingGraceSeconds); });
    if (finding) place_at(nodes, *finding);
    return finding;
  }

  // For nodes that no case file can hold. `rerun` is given a new worker, to confirm the failure.
  std::optional<size_t> add_unstorable(const NodeSet& nodes, const Case& part,
                                       const std::function<std::optional<Failure>()>& rerun) {
    std::set<std::string> ops;
    for (const size_t node : nodes) ops.insert(op_of(model_.steps[node]));
    const auto known = std::ranges::find_if(results_.findings, [&](const Finding& it) {
      return !it.has_case() && std::ranges::equal(it.cause.ops, ops);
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

  void place_at(const NodeSet& nodes, Finding& finding) const {
    finding.origin = options_.file;
    for (const size_t node : nodes) finding.nodes.push_back(name_of(node));
  }

  // Each suspect is taken out in turn, so that one hides no other.
  void run_hidden(NodeSet nodes, const Feeds& feeds) {
    // The backend is about to load every weight, and the reference's freed memory is still held.
    malloc_trim(0);
    const HiddenRuns runs(run_, graph_property_.name, backend_);
    Verdict verdict = runs.compare(nodes);
    std::optional<Failure> difference = std::exchange(verdict.failure, std::nullopt);
    for (int round = 0; difference && round < kSuspectsInARun; ++round) {
      const Suspect& suspect = suspect_among(nodes, *difference, runs, feeds);
      if (suspect.finding) {
        verdict.failure = results_.findings[*suspect.finding].failure;
      } else {
        verdict.undetermined_elements = 1;
      }
      std::erase_if(nodes,
                    [&](size_t node) { return std::ranges::binary_search(suspect.nodes, node); });
      difference = nodes.size() > 1 ? runs.compare(nodes).failure : std::nullopt;
    }
    if (difference) verdict.undetermined_elements = 1;
    if (difference && is_gross(*difference) && !verdict.failure &&
        coverage_.open_differences.empty())
      coverage_.open_differences.push_back("as one program, " + difference->summary);
    results_.count(std::string(graph_property_.name), {}, verdict);
  }

  const Suspect& suspect_among(const NodeSet& nodes, const Failure& difference,
                               const HiddenRuns& runs, const Feeds& feeds) {
    for (const Suspect& known : suspects_) {
      if (!std::ranges::includes(nodes, known.nodes) || !runs.compare(known.nodes).failure)
        continue;
      if (known.finding) ++results_.findings[*known.finding].cases;
      return known;
    }
    Suspect suspect{
        runs.bisect(nodes, difference.kind, [&] { return should_stop(kShrinkingGraceSeconds); })};
    Case part = run_.cut_out(suspect.nodes);
    part.property = graph_property_.name;
    const std::optional<Verdict> verdict = judged(suspect.nodes, part);
    if (verdict && verdict->failure) {
      const TimeAllowance allowance(backend_, run_.work_in(suspect.nodes));
      if (std::optional<Finding> finding =
              finding_at(suspect.nodes, part, *verdict, graph_property_))
        suspect.finding = results_.add(std::move(*finding));
    } else if (needs_no_bound(difference)) {
      suspect.finding = add_unstorable(suspect.nodes, runs.part_of(suspect.nodes),
                                       [&] { return runs.compare(suspect.nodes).failure; });
    } else {
      const bool is_decided = verdict && !verdict->unsupported && !verdict->vacuous &&
                              verdict->undetermined_elements == 0;
      (is_decided || !is_gross(difference) || !coverage_.open_differences.empty()
           ? coverage_.notes
           : coverage_.open_differences)
          .push_back(
              formatted("{}{}as one program, {}; that comes down to {} from '{}' to '{}', where no "
                        "bound shows it to be wrong",
                        feeds.extents, feeds.extents.empty() ? "" : ": ", difference.summary,
                        counted(suspect.nodes.size(), "node"), name_of(suspect.nodes.front()),
                        name_of(suspect.nodes.back())));
    }
    return suspects_.emplace_back(std::move(suspect));
  }

  // Empty if it has a foreign node, or is beyond the reference's limits.
  std::optional<Verdict> judged(const NodeSet& nodes, const Case& part) {
    const TimeAllowance allowance(backend_, run_.work_in(nodes));
    try {
      return graph_property_.check(part, backend_);
    } catch (const WorkerLost&) {
      throw;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  const Property& node_property_;
  const Property& graph_property_;
  const Graph& model_;
  Backend& backend_;
  const ModelOptions& options_;
  const CampaignListener& listener_;
  Results& results_;
  ModelCoverage& coverage_;
  const Clock::time_point start_ = Clock::now();
  std::unique_ptr<Backend> stand_in_;

  std::vector<NodeRecord> nodes_;
  Buckets buckets_;
  Kind worst_ = Kind::convention;
  size_t first_blamed_ = SIZE_MAX;
  std::deque<Suspect> suspects_;

  // On the inputs at hand.
  ModelRun run_;
};

void run_drawn(ModelCheck& check, FeedDrawer& drawer, const CampaignOptions& limits) {
  double work = 0;
  for (uint64_t done = 0; done < limits.cases.value_or(UINT64_MAX) && !check.should_stop();
       ++done) {
    const bool is_enough =
        !drawer.has_edges_left() && (done >= kDefaultInputs || work >= kDefaultWork);
    if (!limits.cases && !limits.seconds && is_enough) return;
    const Feeds feeds = drawer.next();
    check.run(feeds);
    work += feeds.work();
  }
}

}  // namespace

Results check_model(Properties properties, const Graph& model, const BackendFactory& make_backend,
                    const ModelOptions& options, const CampaignListener& listener) {
  const CampaignOptions& campaign = options.campaign;
  std::optional<Feeds> given;
  std::optional<FeedDrawer> drawer;
  if (options.inputs) {
    given = read_feeds(model, *options.inputs);
  } else {
    at_place(options.file, [&] { drawer.emplace(model, campaign.seed); });
  }
  const std::unique_ptr<Backend> backend = make_backend();
  if (listener.on_backend) listener.on_backend(*backend);
  Results results{campaign.backend, backend->capabilities().description, campaign.seed,
                  campaign.strict};
  results.unchecked = unchecked_bindings(properties, backend->capabilities());
  ModelCoverage& coverage = results.model.emplace(ModelCoverage{options.file, model.steps.size()});
  for (const Step& node : model.steps) {
    if (is_foreign(node)) ++coverage.missing_operators[op_of(node)];
  }
  if (listener.on_start) listener.on_start(results, campaign.cases);

  const Deadline deadline = deadline_of(campaign);
  ModelCheck check(properties, model, *backend, options, listener, results, coverage);
  try {
    if (given) check.run(*given);
    if (drawer) run_drawn(check, *drawer, campaign);
    results.complete = !interrupted();
  } catch (const Interrupted&) {
    results.complete = !interrupted();
  } catch (const Error& error) {
    results.error = error.what();
  }
  check.sum_up();
  for (const std::string& reason : drawer ? drawer->refused() : Strings())
    coverage.notes.push_back("the model does not take " + reason);
  return results;
}

}  // namespace tensorvet
