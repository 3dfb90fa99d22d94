#include "harness/plan.hpp"

#include <algorithm>
#include <tuple>

#include "harness/spec.hpp"
#include "ops/registry.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kProbes = 32;
constexpr size_t kSweptOccurrences = 6;  // One for each axis.
constexpr int kSweptOperands = 3;
constexpr uint64_t kMaxSweptRange = 32;
// Random search seldom returns to an option with less than one chance in this many, such as a very
// long axis. The sweep gives it several cases, so that it also meets the attributes that it needs.
constexpr uint64_t kRareOdds = 500;
constexpr size_t kCasesForARareOption = 4;
// An option is this rare because its cases take a hundred times as long as others.
constexpr uint64_t kCostlyOdds = 5000;

// Generators steer towards an outside backend's domain. What still falls outside is drawn again.
constexpr uint64_t kRedraws = 200;
constexpr uint64_t kRedrawsOfAnEdge = 12;

constexpr size_t kOperatorsForAGraphLane = 3;
constexpr ptrdiff_t kLanesOfACrowd = 100;
constexpr size_t kLanesForAKernel = 3;  // As many as an operator has.
constexpr uint64_t kStretchLength = 32;
constexpr uint64_t kDefaultCasesInLane = 500;
constexpr size_t kMostLateCases = 50;

// A question that a probe met.
struct Asked {
  Plan::Edge edge;  // Of its first option.
  size_t options;
  uint64_t rare_options;  // A bit for each.
  uint64_t costly_options;
};

// Seeded choices that report each question's options, and that can force one of them.
class SweepChoices final : public SeededChoices {
 public:
  SweepChoices(uint64_t seed, std::vector<Asked>& found)
      : SeededChoices(seed), seed_(seed), found_(&found) {}
  explicit SweepChoices(const Plan::Edge& forced)
      : SeededChoices(forced.seed), seed_(forced.seed), forced_(&forced) {}

 private:
  uint64_t answer(const Question& question) override {
    const auto occurrence = static_cast<size_t>(std::ranges::count(asked_, question.label));
    asked_.push_back(question.label);
    if (forced_ != nullptr && forced_->label == question.label &&
        forced_->occurrence == occurrence) {
      // Many edges share a probe's seed, and would otherwise share the rest of the case.
      reseed(forced_->hash());
      if (question.bands.empty()) return forced_->option;
      // Just past a power of two is where a tail begins.
      const Band& band = question.bands[forced_->option];
      return forced_->is_rare ? band.high : answer_within(band);
    }
    // Code for a rare size is often written for the usual dtype alone.
    if (forced_ != nullptr && forced_->is_rare && forced_->repeat % 2 == 0 &&
        question.label.name == "dtype") {
      SeededChoices::answer(question);  // The later answers stay those of the probe.
      return 0;
    }
    if (const size_t options = found_ == nullptr ? 0 : swept_options(question, occurrence))
      found_->push_back({{question.label, occurrence, 0, seed_},
                         options,
                         options_below(kRareOdds, question),
                         options_below(kCostlyOdds, question)});
    // Half of the probes give each rank the same odds, and so meet the questions about the last
    // axes.
    if (question.label.name == "rank" && seed_ % 2 == 1)
      return SeededChoices::answer({question.label, question.max});
    return SeededChoices::answer(question);
  }

  static uint64_t options_below(uint64_t odds, const Question& question) {
    uint64_t total = 0;
    for (const Band& band : question.bands) total += band.weight;
    uint64_t rare = 0;
    for (size_t i = 0; i < question.bands.size(); ++i)
      rare |= static_cast<uint64_t>(question.bands[i].weight * odds < total) << i;
    return rare;
  }

  static size_t swept_options(const Question& question, size_t occurrence) {
    if (question.label.scope > kSweptOperands) return 0;
    if (!question.bands.empty()) return occurrence < kSweptOccurrences ? question.bands.size() : 0;
    return occurrence == 0 && question.max < kMaxSweptRange ? question.max + 1 : 0;
  }

  std::vector<Label> asked_;
  uint64_t seed_ = 0;
  std::vector<Asked>* found_ = nullptr;
  const Plan::Edge* forced_ = nullptr;
};

// Of the probes that met an edge, any will do; taking them all from the first would leave the rest
// of each case the same.
void add_edges(std::span<const Asked> probes, std::vector<Plan::Edge>& sweep) {
  std::vector<std::pair<uint64_t, Plan::Edge>> met;
  for (size_t option = 0; option < std::ranges::max(probes, {}, &Asked::options).options;
       ++option) {
    met.clear();
    for (auto [edge, options, rare_options, costly_options] : probes) {
      edge.option = option;
      edge.is_rare = (rare_options >> option & 1) != 0;
      edge.is_costly = (costly_options >> option & 1) != 0;
      if (option < options) met.emplace_back(edge.hash(), edge);
    }
    const auto most = std::min(met.size(), kCasesForARareOption);
    std::ranges::partial_sort(met, met.begin() + static_cast<ptrdiff_t>(most), {},
                              [](const auto& each) { return each.first; });
    for (size_t i = 0; i < most; ++i) {
      Plan::Edge& edge = met[i].second;
      edge.repeat = i;
      if (i == 0 || (edge.is_rare && edge.occurrence < 2)) sweep.push_back(edge);
    }
  }
}

// Learns the questions by running the generator, so that a new operator needs no list of its edges.
std::vector<Plan::Edge> find_edges(const Lane& lane, uint64_t seed) {
  std::vector<Asked> found;
  for (uint64_t probe = 0; probe < kProbes; ++probe) {
    SweepChoices choices(mix(~seed, probe), found);
    lane.generate(choices);
  }
  const auto question_of = [](const Asked& it) {
    return std::tuple(it.edge.occurrence, it.edge.label.scope, it.edge.label.name);
  };
  std::ranges::sort(found, {}, question_of);
  std::vector<Plan::Edge> sweep;
  for (auto first = found.begin(); first != found.end();) {
    const auto last =
        std::ranges::upper_bound(first, found.end(), question_of(*first), {}, question_of);
    add_edges({std::exchange(first, last), last}, sweep);
  }
  // Each question is swept once before any is swept again, and low options, which make small cases,
  // come first.
  std::ranges::sort(sweep, [](const Plan::Edge& a, const Plan::Edge& b) {
    const auto order = std::tie(a.occurrence, a.option, a.label.scope, a.label.name) <=>
                       std::tie(b.occurrence, b.option, b.label.scope, b.label.name);
    return std::is_eq(order) ? a.hash() < b.hash() : std::is_lt(order);
  });
  return sweep;
}

// As in "SaveStates|CopyUpdater".
bool offers_one_of(const Capabilities& backend, std::string_view alternatives) {
  return std::ranges::any_of(split(alternatives, "|"),
                             [&](std::string_view step) { return backend.offers(step); });
}

void add_state_lane(const Property& property, Domain domain, std::vector<Lane>& lanes) {
  if (domain.outsider) {
    if (!has_hooks_for(property, *domain.outsider)) return;
    domain.dtypes = domain.dtypes_for(split(property.hooks, " ").front());
  }
  domain = property.narrowed(std::move(domain));
  if (domain.dtypes.empty()) return;
  const bool is_crowded = std::ranges::count_if(lanes, [](const Lane& lane) {
                            return lane.property->begins_with_its_case();
                          }) >= kLanesOfACrowd;
  for (size_t copy = 0; copy < (is_crowded ? property.share : 1); ++copy)
    lanes.push_back({&property, domain, std::string(property.name), copy});
}

void add_kernel_lanes(const Property& property, const Capabilities& offered,
                      const Selection& selection, std::vector<Lane>& lanes) {
  if (offered.own_code && selection.ops.empty() && !(selection.dtypes & kFloats).empty())
    lanes.push_back({&property, {.dtypes = selection.dtypes}, std::string(property.name)});
  for (const auto* supports : {&offered.operators, &offered.gradients}) {
    for (const OperatorSupport& support : *supports) {
      const DTypeSet dtypes = support.dtypes & selection.dtypes;
      if (support.spec.empty() || dtypes.empty() || !is_selected(selection.ops, support.op))
        continue;
      const auto kernel =
          std::make_shared<const FusedKernel>(support, supports == &offered.gradients);
      // Lanes of one subject take their seeds from this number.
      const size_t first = std::ranges::count(lanes, support.op, &Lane::subject);
      for (size_t copy = 0; copy < kLanesForAKernel; ++copy)
        lanes.push_back(
            {&property, {.dtypes = dtypes, .kernel = kernel}, support.op, first + copy});
    }
  }
}

void add_lanes(const Property& property, const Capabilities& capabilities,
               const Selection& selection, std::vector<Lane>& lanes) {
  using enum Property::Subject;
  const auto outsider =
      capabilities.own_code ? nullptr : std::make_shared<const Capabilities>(capabilities);
  if (property.subject == refusals && outsider) return;
  if (property.subject == kernels)
    return add_kernel_lanes(property, capabilities, selection, lanes);
  if (property.subject == state) {
    if (selection.ops.empty())
      add_state_lane(property, {Domain::everything().operators, selection.dtypes, true, outsider},
                     lanes);
    return;
  }
  Domain domain = property.narrowed(
      Domain::of(property.subject == gradients ? capabilities.gradients : capabilities.operators,
                 selection.dtypes, capabilities.in_place));
  domain.outsider = outsider;
  std::erase_if(domain.operators, [&](const Domain::Entry& entry) {
    return !is_selected(selection.ops, entry.op->name);
  });
  if (property.subject != graphs) {
    for (const Domain::Entry& entry : domain.operators)
      lanes.push_back(
          {&property,
           {{entry}, domain.dtypes, domain.in_place, outsider, nullptr, selection.small},
           std::string(entry.op->name)});
    return;
  }
  // Steps that run one at a time can show little that they do not show alone.
  if (!capabilities.graphs && selection.properties.empty()) return;
  for (size_t copy = 0; copy * kOperatorsForAGraphLane < domain.operators.size(); ++copy)
    lanes.push_back({&property, domain, std::string(property.name), copy});
}

std::string why_no_lanes(Properties properties, const Capabilities& capabilities,
                         const std::string& limits) {
  for (const Property& property : properties) {
    const std::vector<std::string_view> hooks = split(property.hooks, " ");
    const auto is_offered = [&](std::string_view hook) {
      return offers_one_of(capabilities, hook);
    };
    if (std::ranges::any_of(hooks, is_offered) && !has_hooks_for(property, capabilities))
      return formatted("no law has all of its hooks; {} needs {}", property.name, property.hooks);
  }
  for (const OperatorSupport& support : capabilities.operators) {
    if (support.op != OperatorSupport::kEveryOperator && support.spec.empty() &&
        find_operator(support.op) == nullptr)
      return formatted("the reference has no operator '{}'; see `tensorvet list ops`",
                       printable(support.op));
  }
  return formatted("the backend has no operator that tensorvet knows{}; see `tensorvet list ops`",
                   limits);
}

}  // namespace

bool is_selected(const Strings& names, std::string_view name) {
  return names.empty() || std::ranges::find(names, name) != names.end();
}

bool has_hooks_for(const Property& property, const Capabilities& capabilities) {
  const std::vector<std::string_view> hooks = split(property.hooks, " ");
  const auto has_one = [&](std::string_view hook) { return offers_one_of(capabilities, hook); };
  return !hooks.empty() && std::ranges::all_of(hooks, has_one);
}

DTypeSet parse_dtypes(const Strings& names) {
  DTypeSet dtypes;
  for (const std::string& name : names) dtypes = dtypes | DTypeSet{parse_dtype(name)};
  return names.empty() ? kAllDTypes : dtypes;
}

std::map<std::string, DTypeSet> offered_operators(const Capabilities& capabilities) {
  std::map<std::string, DTypeSet> offered;
  for (const auto* supports : {&capabilities.operators, &capabilities.gradients}) {
    for (const Domain::Entry& entry : Domain::of(*supports, kAllDTypes, false).operators) {
      if (supports == &capabilities.gradients && entry.op->gradient == nullptr) continue;
      DTypeSet& dtypes = offered[std::string(entry.op->name)];
      dtypes = dtypes | entry.dtypes;
    }
  }
  return offered;
}

std::vector<Lane> select_lanes(Properties properties, const Capabilities& capabilities,
                               const Selection& selection) {
  std::vector<Lane> lanes;
  for (const Property& property : properties) {
    if (is_selected(selection.properties, property.name))
      add_lanes(property, capabilities, selection, lanes);
  }

  const std::string limits =
      selection.dtypes == kAllDTypes ? "" : " for " + joined(selection.dtypes.names(), " or ");
  const auto offers = [&](std::span<const OperatorSupport> offered, const std::string& name) {
    return std::ranges::count(Domain::of(offered, selection.dtypes, false).operators,
                              &operator_named(name), &Domain::Entry::op) > 0;
  };
  for (const std::string& name : selection.ops) {
    if (std::ranges::count(lanes, name, &Lane::subject) > 0) continue;
    if (!offers(capabilities.operators, name) && !offers(capabilities.gradients, name)) {
      fail("the backend has no {}{}", name, limits);
    }
  }
  for (const std::string& name : selection.properties) {
    const Property& property = property_named(properties, name);
    if (std::ranges::count(lanes, &property, &Lane::property) == 0) {
      if (!capabilities.own_code && !property.hooks.empty() && selection.ops.empty())
        fail("{} has no case for this backend{}; it needs the hooks {}", name, limits,
             property.hooks);
      fail("{} has no case for this backend{}{}", name, limits,
           selection.ops.empty() ? "" : " and these operators");
    }
  }
  if (lanes.empty()) fail("{}", why_no_lanes(properties, capabilities, limits));
  return lanes;
}

uint64_t Plan::Edge::hash() const {
  return mix(mix(mix(seed, stable_hash(label.name) + label.scope), occurrence), option);
}

Plan::Plan(std::vector<Lane> lanes, uint64_t seed)
    : lanes_(std::move(lanes)), seed_(seed), sweeps_(lanes_.size()) {}

const Plan::Edge* Plan::Sweep::at(uint64_t turn) const {
  if (turn < kDefaultCasesInLane && kDefaultCasesInLane - turn <= late.size())
    return &late[kDefaultCasesInLane - turn - 1];
  if (turn >= kDefaultCasesInLane) turn -= late.size();
  return turn < edges.size() ? &edges[turn] : nullptr;
}

const Plan::Sweep& Plan::sweep_of(size_t position) const {
  const Lane& lane = lanes_[position];
  Sweep& sweep = sweeps_[position];
  std::call_once(sweep.found, [&] {
    // Each operator's edges are swept in its own lanes.
    if (lane.property->subject == Property::Subject::graphs) return;
    for (const Edge& edge : find_edges(lane, seed_of(lane))) {
      const bool waits =
          edge.is_costly && edge.occurrence + edge.repeat > 0 && sweep.late.size() < kMostLateCases;
      (waits ? sweep.late : sweep.edges).push_back(edge);
    }
  });
  return sweep;
}

uint64_t Plan::seed_of(const Lane& lane) const {
  return mix(mix(seed_, stable_hash(lane.property->name)), stable_hash(lane.subject) + lane.copy);
}

Case Plan::generate(uint64_t index, Recording* recording) const {
  const std::shared_ptr<const Capabilities>& outsider = lane_of(index).domain.outsider;
  for (uint64_t attempt = 0;; ++attempt) {
    if (recording != nullptr) recording->clear();
    Case the_case = attempt_at(index, attempt, recording);
    if (!outsider || attempt == kRedraws || !outsider->why_unsupported(the_case)) return the_case;
  }
}

Case Plan::attempt_at(uint64_t index, uint64_t attempt, Recording* recording) const {
  const Lane& lane = lane_of(index);
  const auto generate_from = [&](Choices&& choices) {
    if (recording != nullptr) choices.record_into(*recording);
    return lane.generate(choices);
  };
  const auto varied = [&](uint64_t seed) { return attempt == 0 ? seed : mix(seed, attempt); };
  const uint64_t turn = index / lanes_.size();
  // The edge or the stretch's features may themselves lie outside the backend's domain.
  const bool insists = attempt < kRedrawsOfAnEdge;
  if (const Edge* swept = sweep_of(index % lanes_.size()).at(turn); swept != nullptr && insists) {
    Edge edge = *swept;
    edge.seed = varied(edge.seed);
    return generate_from(SweepChoices(edge));
  }
  // Every other stretch keeps the generator's own odds.
  const uint64_t stretch = turn / kStretchLength;
  const uint64_t seed = seed_of(lane);
  const uint64_t swarm = stretch % 2 == 1 && insists ? mix(seed + 1, stretch) : 0;
  return generate_from(SeededChoices(varied(mix(seed, turn)), swarm));
}

uint64_t Plan::default_cases() const { return kDefaultCasesInLane * lanes_.size(); }

}  // namespace tensorvet
