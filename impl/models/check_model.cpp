#include "models/check_model.hpp"

#include <malloc.h>

#include <algorithm>

#include "harness/mapped_storage.hpp"
#include "models/feeds.hpp"
#include "models/hidden_run.hpp"
#include "models/node_run.hpp"
#include "models/reduce.hpp"

namespace tensorvet {
namespace {

// Without --cases or --time, random inputs follow the edges until either of these is reached.
constexpr uint64_t kDefaultInputs = 12;
constexpr double kDefaultWork = 3e9;

constexpr int kSuspectsInARun = 4;
constexpr double kReducingGraceSeconds = 10;
constexpr std::string_view kHiddenSubject = "graph_modes";

class ModelCheck {
 public:
  ModelCheck(Properties properties, const Model& model, Backend& backend,
             const ModelOptions& options, const CampaignListener& listener, Results& results,
             ModelCoverage& coverage)
      : node_law_(property_named(properties, "operator_values")),
        graph_law_(property_named(properties, "graph_modes")),
        model_(model),
        backend_(backend),
        options_(options),
        listener_(listener),
        results_(results),
        coverage_(coverage),
        is_judged_(model.nodes.size()),
        why_unjudged_(model.nodes.size(), "the run ended before it") {}

  bool should_stop(double grace_seconds = 0) const {
    const std::optional<double>& seconds = options_.campaign.seconds;
    return interrupted() || (seconds && seconds_since(start_) >= *seconds + grace_seconds);
  }

  void run(const Feeds& feeds) {
    values_.clear();
    for (const auto* inputs : {&model_.weights, &feeds.inputs}) {
      for (const Input& input : *inputs) values_.emplace(input.name, input);
    }
    coverage_.inputs.push_back(feeds.extents);
    work_.assign(model_.nodes.size(), 0);
    NodeSet right;
    for (size_t node = 0; node < model_.nodes.size() && !should_stop(); ++node) {
      if (run_alone(node)) right.push_back(node);
      results_.seconds = seconds_since(start_);
      if (listener_.on_progress) listener_.on_progress(results_);
    }
    if (backend_.capabilities().graphs && right.size() > 1 && !should_stop())
      run_hidden(right, feeds);
  }

  void sum_up() {
    results_.seconds = seconds_since(start_);
    for (size_t node = 0; node < is_judged_.size(); ++node) {
      if (!is_judged_[node]) ++coverage_.unjudged_reasons[why_unjudged_[node]];
    }
  }

 private:
  // Failures that need no reducing, because one like them has been reduced.
  struct Sighting {
    Cause cause;
    size_t finding;
  };

  struct Suspect {
    NodeSet nodes;
    std::optional<size_t> finding;  // Empty if its bounds admit the difference.
  };

  // Returns whether later nodes read the backend's own results, and those are not wrong.
  bool run_alone(size_t position) {
    const Model::Node& node = model_.nodes[position];
    const auto is_there = [&](const std::string& name) {
      return name.empty() || values_.contains(name);
    };
    if (!std::ranges::all_of(node.step.inputs, is_there)) {
      count(position, {}, {.unsupported = "it reads what a node that could not run would give"});
      return false;
    }
    Case alone = cut_out(model_, {position}, values_);
    for (Input& input : alone.inputs) input.declared.reset();
    return node.is_foreign() ? run_foreign(position, alone) : run_native(position, alone);
  }

  bool run_native(size_t position, Case& alone) {
    alone.property = node_law_.name;
    NodeRun run;
    try {
      run = run_node(alone, backend_);
    } catch (const WorkerLost&) {
      throw;
    } catch (const Error& error) {
      run.verdict.unsupported = formatted("the reference refuses it: {}", error.what());
    }
    work_[position] = run.work;
    keep(alone.observe, run.results);
    count(position, dtypes_of(alone), run.verdict);
    if (run.verdict.failure) record(position, alone, run, *run.verdict.failure);
    for (const Input& input : alone.inputs) release_pages(input.tensor.storage());
    return !run.verdict.unsupported && !run.verdict.failure;
  }

  bool run_foreign(size_t position, Case& alone) {
    alone.property = graph_law_.name;
    count(position, {}, {.unsupported = "the reference has no " + model_.nodes[position].op()});
    const auto runs_on = [&](Backend& backend) {
      std::vector<Tensor> results;
      const TimeAllowance allowance(backend, kDefaultWork / 10);
      for (const Value& value : backend.run(alone).values) {
        if (const auto* tensor = std::get_if<Tensor>(&value)) results.push_back(*tensor);
      }
      if (results.size() != alone.observe.size()) return false;
      keep(alone.observe, results);
      return true;
    };
    if (backend_.capabilities().onnx && runs_on(backend_)) return true;
    if (!stand_in_) stand_in_ = options_.make_stand_in();
    runs_on(*stand_in_);
    return false;
  }

  void keep(const Strings& names, const std::vector<Tensor>& results) {
    for (size_t i = 0; i < results.size(); ++i)
      values_.emplace(names[i], Input{names[i], results[i]});
  }

  void count(size_t position, DTypeSet dtypes, const Verdict& verdict) {
    results_.count(model_.nodes[position].op(), dtypes, verdict);
    const bool is_judged =
        !verdict.unsupported &&
        (verdict.failure || verdict.judged_elements > 0 || verdict.undetermined_elements == 0);
    why_unjudged_[position] = verdict.unsupported.value_or("no element of it has a bound");
    if (!is_judged || is_judged_[position]) return;
    is_judged_[position] = true;
    ++coverage_.judged_nodes;
  }

  void record(size_t position, const Case& alone, const NodeRun& run, const Failure& failure) {
    const bool is_empty =
        std::ranges::any_of(alone.inputs, [](const Input& it) { return it.tensor.size() == 0; });
    Cause cause{failure.kind, failure.signature, ops_of(alone)};
    cause.traits.add(Traits::kEmpty, is_empty);
    const auto known = std::ranges::find_if(
        sightings_, [&](const Sighting& it) { return it.cause.covers(cause); });
    if (known != sightings_.end()) {
      ++results_.findings[known->finding].cases;
      return;
    }
    const TimeAllowance allowance(backend_, run.work);
    sightings_.push_back({cause, add_finding({position}, alone, run.verdict, node_law_)});
    if (coverage_.first_wrong_node.empty() && failure.kind != Kind::convention)
      coverage_.first_wrong_node = name_of(position);
  }

  std::string name_of(size_t position) const {
    const Model::Node& node = model_.nodes[position];
    return node.name.empty() ? node.step.outputs.front() : node.name;
  }

  size_t add_finding(const NodeSet& nodes, const Case& failing, const Verdict& verdict,
                     const Property& law) {
    Finding finding = reduce(failing, verdict, law, backend_, options_.campaign.backend,
                             [&] { return should_stop(kReducingGraceSeconds); });
    finding.origin = options_.file;
    for (const size_t node : nodes) finding.nodes.push_back(name_of(node));
    // The nodes are part of what is reported, so the first finding of an id stands for the rest.
    const auto known = std::ranges::find(results_.findings, finding.id(), &Finding::id);
    if (known == results_.findings.end()) return results_.add(std::move(finding));
    ++known->cases;
    return known - results_.findings.begin();
  }

  // Each suspect is taken out in turn, so that one hides no other.
  void run_hidden(NodeSet nodes, const Feeds& feeds) {
    // The backend is about to load every weight, and the reference's freed memory is still held.
    malloc_trim(0);
    const HiddenRuns runs(model_, values_, work_, backend_);
    Verdict verdict = runs.compare(nodes);
    std::optional<Failure> difference = std::exchange(verdict.failure, std::nullopt);
    for (int round = 0; difference && round < kSuspectsInARun && !should_stop(); ++round) {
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
    results_.count(std::string(kHiddenSubject), {}, verdict);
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
        runs.bisect(nodes, difference.kind, [&] { return should_stop(kReducingGraceSeconds); })};
    suspect.finding = prove(suspect.nodes);
    if (!suspect.finding) {
      coverage_.notes.push_back(
          formatted("{}{}as one program, {}; that comes down to {} from '{}' to '{}', where no "
                    "bound shows it to be wrong",
                    feeds.extents, feeds.extents.empty() ? "" : ": ", difference.summary,
                    counted(suspect.nodes.size(), "node"), name_of(suspect.nodes.front()),
                    name_of(suspect.nodes.back())));
    }
    return suspects_.emplace_back(std::move(suspect));
  }

  std::optional<size_t> prove(const NodeSet& nodes) {
    Case part = cut_out(model_, nodes, values_);
    part.property = graph_law_.name;
    double work = 0;
    for (const size_t node : nodes) work += work_[node];
    const TimeAllowance allowance(backend_, work);
    Verdict verdict;
    try {
      verdict = graph_law_.check(part, backend_);
    } catch (const WorkerLost&) {
      throw;
    } catch (const Error&) {
      return std::nullopt;  // It has a foreign node, or is beyond the reference's limits.
    }
    return verdict.failure ? std::optional(add_finding(nodes, part, verdict, graph_law_))
                           : std::nullopt;
  }

  const Property& node_law_;
  const Property& graph_law_;
  const Model& model_;
  Backend& backend_;
  const ModelOptions& options_;
  const CampaignListener& listener_;
  Results& results_;
  ModelCoverage& coverage_;
  const Clock::time_point start_ = Clock::now();
  std::unique_ptr<Backend> stand_in_;

  std::vector<bool> is_judged_;
  Strings why_unjudged_;
  std::vector<Sighting> sightings_;
  std::deque<Suspect> suspects_;

  // Of the inputs at hand.
  ModelValues values_;
  std::vector<double> work_;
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
    work += feeds.work;
  }
}

}  // namespace

Results check_model(Properties properties, const Model& model, const BackendFactory& make_backend,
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
  ModelCoverage& coverage = results.model.emplace(ModelCoverage{options.file, model.nodes.size()});
  for (const Model::Node& node : model.nodes) {
    if (node.is_foreign()) ++coverage.missing_operators[node.op()];
  }
  if (listener.on_start) listener.on_start(results, campaign.cases);

  ModelCheck check(properties, model, *backend, options, listener, results, coverage);
  try {
    if (given) check.run(*given);
    if (drawer) run_drawn(check, *drawer, campaign);
    results.complete = !interrupted();
  } catch (const Interrupted&) {
    results.complete = false;
  } catch (const Error& error) {
    results.error = error.what();
  }
  check.sum_up();
  for (const std::string& reason : drawer ? drawer->refused() : Strings())
    coverage.notes.push_back("the model does not take " + reason);
  return results;
}

}  // namespace tensorvet
