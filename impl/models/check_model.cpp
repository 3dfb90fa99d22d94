#include "models/check_model.hpp"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "models/drift.hpp"
#include "models/feeds.hpp"
#include "models/hidden_run.hpp"
#include "models/ledger.hpp"
#include "models/model_findings.hpp"
#include "models/node_run.hpp"
#include "models/range_loss.hpp"
#include "ops/control/unroll.hpp"
#include "runner/cpu_device.hpp"
#include "search/gaps.hpp"
#include "tensor/mapped_storage.hpp"

namespace tensorvet {
namespace {

// Without --cases or --time, random inputs follow the edges until either of these is reached.
constexpr uint64_t kDefaultInputs = 12;
constexpr double kDefaultEffort = 5e8;

constexpr int kSuspectsInARun = 4;

using Nodes = ModelFindings::Nodes;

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

class ModelCheck final : public StepRunner {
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
        stand_in_(options.make_stand_in),
        ledger_(model),
        findings_(properties, backend, options, ledger_, results, coverage,
                  [this] { return should_stop(kShrinkingGraceSeconds); }),
        run_{model, options.variant} {
    coverage.nodes = ledger_.size();
    if (options.original != nullptr)
      at_place(options.file, [&] {
        drift_.emplace(model, *options.original, graph_property_.name, backend, stand_in_);
      });
  }

  bool should_stop(double grace_seconds = 0) const {
    return is_time_to_stop(options_.campaign, start_, grace_seconds);
  }

  void check(const Feeds& feeds) {
    run_.begin(feeds.inputs);
    coverage_.inputs.push_back(feeds.extents);
    // A node that never runs may be most of the model.
    for (size_t node = 0; node < model_.steps.size(); ++node) {
      if (feeds.work_by_node[node] > 0) ledger_.weigh(model_.steps[node], feeds.work_by_node[node]);
    }
    Unroller unroller(*this);
    NodeSet right;
    for (position_ = 0; position_ < model_.steps.size(); ++position_) {
      if (should_stop()) return;
      if (run_outermost(unroller)) right.push_back(position_);
    }
    if (backend_.capabilities().graphs && (right.size() > 1 || !control_steps_.empty()))
      run_hidden(right, feeds);
    control_steps_.clear();
    if (drift_) drift_->measure(run_, feeds.inputs);
    coverage_.is_finished = true;
  }

  // What the nodes and the programs that were run have taken, in the reference's units.
  double effort() const { return effort_; }

  void sum_up() {
    results_.seconds = seconds_since(start_);
    ledger_.sum_up(coverage_);
    if (!drift_ || !coverage_.is_finished) return;
    const Drift& drift = drift_->sum_up(options_.original_file, coverage_);
    if (const auto loss = loss_of(drift, options_.max_error, !overflowing_.empty()))
      findings_.add_loss({}, *loss);
  }

 private:
  struct Suspect {
    NodeSet nodes;
    std::optional<size_t> finding;  // Empty if its bounds admit the difference.
  };

  // Returns whether it can be part of one program: its results are the backend's own, and right.
  bool run_outermost(Unroller& unroller) {
    const Step& node = model_.steps[position_];
    is_right_ = run_.has_inputs_of(node);
    if (!is_right_ || !unroller.is_needed_by(node)) {
      run(node, &node);
      return is_right_;
    }
    try {
      unroller.run(node);
    } catch (const WorkerLost&) {
      throw;
    } catch (const Error& error) {
      is_right_ = std::ranges::none_of(
          reads_of(node), [&](const std::string& it) { return run_.containers.contains(it); });
      const std::string reason = formatted("the reference refuses it: {}", error.what());
      is_right_ ? run_foreign(node, node, reason) : count(node, {}, {.unsupported = reason});
      return is_right_;
    }
    for (const std::string& name : node.outputs) {
      if (!name.empty() && !run_.values.contains(name)) run_.containers[name] = position_;
    }
    const bool runs_whole = is_right_ && backend_.capabilities().onnx;
    for_each_step_within({&node, 1}, [&](const Step& inner) {
      if (&inner != &node && !is_control_step(inner.op)) return;
      ledger_.count_as_part(inner, {.unsupported = backend_.capabilities().onnx
                                                       ? "it never ran as part of a right program"
                                                       : "it does not take ONNX models"});
      if (runs_whole) control_steps_.push_back(&inner);
    });
    return runs_whole;
  }

  void define(const Input& constant) override { run_.values.emplace(constant.name, constant); }

  const Tensor& tensor_named(const std::string& name) const {
    if (!run_.values.contains(name)) fail("it reads what a node that could not run would give");
    return run_.values.at(name).tensor;
  }
  Dims dims_of(const std::string& name) override { return tensor_named(name).dims(); }
  Reals values_of(const std::string& name) override { return tensor_named(name).reals(); }

  void run(const Step& step, const Step* origin) override {
    if (origin == nullptr) {
      std::vector<Tensor> inputs;
      for (const std::string& name : step.inputs) inputs.push_back(tensor_named(name));
      return run_.keep(
          step.outputs,
          {step.op == "Identity" ? inputs[0] : compute_on_host(step.op, inputs, step.attributes)});
    }
    if (!std::ranges::all_of(reads_of(step), [&](const std::string& it) {
          return it.empty() || run_.values.contains(it);
        })) {
      is_right_ = false;
      return count(*origin, {},
                   {.unsupported = "it reads what a node that could not run would give"});
    }
    is_foreign(step) ? run_foreign(*origin, step, "the reference has no " + op_of(step))
                     : run_native(*origin, step);
    results_.seconds = seconds_since(start_);
    if (listener_.on_progress) listener_.on_progress(results_);
  }

  void run_native(const Step& node, const Step& step) {
    Case alone = run_.alone(step);
    alone.property = node_property_.name;
    NodeRun run;
    try {
      run = run_node(alone, backend_, options_.campaign.jobs);
    } catch (const WorkerLost&) {
      throw;
    } catch (const Error& error) {
      return run_foreign(node, step, formatted("the reference refuses it: {}", error.what()));
    }
    run_.keep(alone.observe, run.results);
    effort_ += run.effort;
    weigh(node, run.results.empty() ? guessed_work(alone, {}) : run.work);
    if (run.verdict.failure && !findings_.add_node(node, alone, run, *run.verdict.failure))
      run.verdict = {.unsupported = "it stalled, and did not in a new worker"};
    count(node, dtypes_of(alone), run.verdict);
    results_.by_subject[op_of(node)].strength.count(alone, run.verdict);
    if (run.verdict.is_sampled) coverage_.sampled_nodes.insert(name_of_node(node));
    if (const auto overflow = overflow_in(run_, step)) note_overflow(node, *overflow);
    for (const Input& input : alone.inputs) release_pages(input.tensor.storage());
    is_right_ = is_right_ && !run.verdict.unsupported && !run.verdict.failure && !run.is_random;
  }

  void run_foreign(const Step& node, const Step& step, const std::string& reason) {
    if (&node == &model_.steps[position_]) run_.refused.insert(position_);
    Case alone = run_.alone(as_foreign(step));
    alone.property = graph_property_.name;
    Verdict verdict{.unsupported = reason};
    const Outcome outcome =
        backend_.capabilities().onnx ? run_unjudged(alone, backend_) : Outcome{};
    if (outcome.fault && findings_.add_unstorable(
                             {&node}, alone, [&] { return run_unjudged(alone, backend_).fault; })) {
      verdict = {outcome.fault};
      findings_.blame(node, outcome.fault->kind);
    }
    count(node, {}, verdict);
    std::vector<Tensor> results = tensors_in(outcome);
    is_right_ = is_right_ && !results.empty();
    if (results.empty()) results = tensors_in(run_unjudged(alone, stand_in_.backend()));
    weigh(node, guessed_work(alone, results));
    run_.keep(alone.observe, results);
  }

  void weigh(const Step& node, double work) {
    run_.work[position_] += work;
    ledger_.weigh(node, work);
  }

  void count(const Step& node, DTypeSet dtypes, const Verdict& verdict) {
    results_.count(op_of(node), dtypes, verdict);
    // Of the model as a whole. Many an operator rightly gives nothing but zeros in it.
    results_.evidence[{"model"}].count(verdict.unsupported ? Verdict{.vacuous = true} : verdict);
    if (!is_foreign(node) &&
        std::ranges::count(backend_.capabilities().operators, node.op, &OperatorSupport::op) > 0)
      coverage_.bound_operators[node.op].count(verdict);
    ledger_.count(node, verdict);
  }

  // The backend is right to overflow. Only beside an original is that known to be unwanted.
  void note_overflow(const Step& node, const std::string& how) {
    if (!overflowing_.insert(&node).second) return;
    const std::string text = formatted("the {} overflows: it {}", title_of(node), how);
    drift_ ? findings_.add_loss({&node}, {Kind::value, text, "overflow"})
           : coverage_.notes.push_back(text);
  }

  Nodes nodes_at(const NodeSet& positions) const {
    Nodes nodes;
    for (const size_t position : positions) nodes.push_back(&model_.steps[position]);
    return nodes;
  }

  // Each suspect is taken out in turn, so that one hides no other.
  void run_hidden(NodeSet nodes, const Feeds& feeds) {
    // The backend is about to load every weight, and the reference's freed memory is still held.
    malloc_trim(0);
    const HiddenRuns runs(run_, graph_property_.name, backend_);
    Verdict verdict = runs.compare(nodes);
    for (const Step* node : control_steps_) ledger_.count_as_part(*node, verdict);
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
    effort_ += runs.effort();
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
      suspect.finding = findings_.add_program(nodes_at(suspect.nodes), part, *verdict);
    } else if (needs_no_bound(difference)) {
      suspect.finding =
          findings_.add_unstorable(nodes_at(suspect.nodes), runs.part_of(suspect.nodes),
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
                        counted(suspect.nodes.size(), "node"),
                        name_of_node(model_.steps[suspect.nodes.front()]),
                        name_of_node(model_.steps[suspect.nodes.back()])));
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
  StandIn stand_in_;
  std::optional<DriftMeter> drift_;

  NodeLedger ledger_;
  ModelFindings findings_;
  double effort_ = 0;
  std::set<const Step*> overflowing_;
  std::deque<Suspect> suspects_;

  // On the inputs at hand.
  ModelRun run_;
  Nodes control_steps_;   // Those that will be part of one program.
  size_t position_ = 0;   // Of the outermost node that is running.
  bool is_right_ = true;  // Of all that it has run so far.
};

void run_drawn(ModelCheck& check, FeedDrawer& drawer, const CampaignOptions& limits) {
  for (uint64_t done = 0; done < limits.cases.value_or(UINT64_MAX) && !check.should_stop();
       ++done) {
    const bool is_enough =
        !drawer.has_edges_left() && (done >= kDefaultInputs || check.effort() >= kDefaultEffort);
    if (!limits.cases && !limits.seconds && is_enough) return;
    check.check(drawer.next());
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
    at_place(options.file, [&] { drawer.emplace(model, options.extents, campaign.seed); });
  }
  const std::unique_ptr<Backend> backend = make_backend();
  if (listener.on_backend) listener.on_backend(*backend);
  Results results{campaign.backend, backend->capabilities().description, campaign.seed,
                  campaign.strict};
  results.unchecked = unchecked_bindings(properties, backend->capabilities());
  ModelCoverage& coverage = results.model.emplace(ModelCoverage{options.file});
  for (const Step& node : model.steps) {
    if (is_foreign(node)) ++coverage.missing_operators[op_of(node)];
  }
  ModelCheck check(properties, model, *backend, options, listener, results, coverage);
  if (listener.on_start) listener.on_start(results, campaign.cases);

  const Deadline deadline = deadline_of(campaign);
  try {
    if (given) check.check(*given);
    if (drawer) run_drawn(check, *drawer, campaign);
    results.complete = !interrupted();
  } catch (const Unanswered& wait) {
    results.complete = !interrupted();
    if (may_be_a_hang(wait, campaign)) ++results.evidence[{"model"}].unanswered;
  } catch (const Interrupted&) {
    results.complete = !interrupted();
  } catch (const Error& error) {
    results.error = error.what();
  }
  check.sum_up();
  for (const std::string& sum : drawer ? drawer->rules().sums_found() : Strings())
    coverage.notes.push_back("its extents were drawn with " + sum);
  for (const std::string& reason : drawer ? drawer->refused() : Strings())
    coverage.notes.push_back("the model does not take " + reason);
  return results;
}

}  // namespace tensorvet
