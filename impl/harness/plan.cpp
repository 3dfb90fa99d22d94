#include "harness/plan.hpp"

#include <algorithm>
#include <tuple>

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

constexpr size_t kOperatorsForAGraphLane = 3;
constexpr uint64_t kStretchLength = 32;
constexpr uint64_t kDefaultCasesInLane = 500;

// Seeded choices that report each question's options, and that can force one of them.
class SweepChoices final : public SeededChoices {
 public:
  SweepChoices(uint64_t seed, std::vector<Plan::Edge>& found)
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
    if (found_ != nullptr) {
      for (size_t option = 0; option < swept_options(question, occurrence); ++option) {
        found_->push_back({question.label, occurrence, option, seed_, is_rare(question, option)});
      }
    }
    // Half of the probes give each rank the same odds, and so meet the questions about the last
    // axes.
    if (question.label.name == "rank" && seed_ % 2 == 1)
      return SeededChoices::answer({question.label, question.max});
    return SeededChoices::answer(question);
  }

  static bool is_rare(const Question& question, size_t option) {
    uint64_t total = 0;
    for (const Band& band : question.bands) total += band.weight;
    return !question.bands.empty() && question.bands[option].weight * kRareOdds < total;
  }

  static size_t swept_options(const Question& question, size_t occurrence) {
    if (question.label.scope > kSweptOperands) return 0;
    if (!question.bands.empty()) return occurrence < kSweptOccurrences ? question.bands.size() : 0;
    return occurrence == 0 && question.max < kMaxSweptRange ? question.max + 1 : 0;
  }

  std::vector<Label> asked_;
  uint64_t seed_ = 0;
  std::vector<Plan::Edge>* found_ = nullptr;
  const Plan::Edge* forced_ = nullptr;
};

// Learns the questions by running the generator, so that a new operator needs no list of its edges.
std::vector<Plan::Edge> find_edges(const Lane& lane, uint64_t seed) {
  std::vector<Plan::Edge> found;
  for (uint64_t probe = 0; probe < kProbes; ++probe) {
    SweepChoices choices(mix(~seed, probe), found);
    lane.generate(choices);
  }
  // Each question is swept once before any is swept again, and low options, which make small cases,
  // come first. Of the probes that met an edge, any one will
  // do; taking them all from the first would leave the rest of each case the same.
  const auto edge_of = [](const Plan::Edge& e) {
    return std::tuple(e.occurrence, e.option, e.label.scope, e.label.name);
  };
  std::ranges::sort(found, [&](const Plan::Edge& a, const Plan::Edge& b) {
    const auto order = edge_of(a) <=> edge_of(b);
    return std::is_eq(order) ? a.hash() < b.hash() : std::is_lt(order);
  });
  std::vector<Plan::Edge> sweep;
  size_t taken = 0;
  for (const Plan::Edge& edge : found) {
    if (sweep.empty() || edge_of(sweep.back()) != edge_of(edge)) taken = 0;
    if (++taken <= (edge.is_rare && edge.occurrence < 2 ? kCasesForARareOption : 1))
      sweep.push_back(edge);
  }
  return sweep;
}

bool is_selected(const Strings& names, std::string_view name) {
  return names.empty() || std::ranges::find(names, name) != names.end();
}

void add_lanes(const Property& property, const Capabilities& capabilities,
               const Selection& selection, std::vector<Lane>& lanes) {
  using enum Property::Subject;
  if ((property.subject == own_code || property.subject == refusals) && !capabilities.own_code)
    return;
  if (property.subject == own_code) {
    const Domain domain = property.narrowed({Domain::everything().operators, selection.dtypes});
    if (selection.ops.empty() && !domain.dtypes.empty())
      lanes.push_back({&property, domain, std::string(property.name)});
    return;
  }
  Domain domain = property.narrowed(
      Domain::of(property.subject == gradients ? capabilities.gradients : capabilities.operators,
                 selection.dtypes, capabilities.in_place));
  std::erase_if(domain.operators, [&](const Domain::Entry& entry) {
    return !is_selected(selection.ops, entry.op->name);
  });
  if (property.subject != graphs) {
    for (const Domain::Entry& entry : domain.operators)
      lanes.push_back(
          {&property, {{entry}, domain.dtypes, domain.in_place}, std::string(entry.op->name)});
    return;
  }
  // Steps that run one at a time can show little that they do not show alone.
  if (!capabilities.graphs && selection.properties.empty()) return;
  for (size_t copy = 0; copy * kOperatorsForAGraphLane < domain.operators.size(); ++copy)
    lanes.push_back({&property, domain, std::string(property.name), copy});
}

}  // namespace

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
    if (!offers(capabilities.operators, name) && !offers(capabilities.gradients, name)) {
      fail("the backend has no {}{}", name, limits);
    }
  }
  for (const std::string& name : selection.properties) {
    if (std::ranges::count(lanes, &property_named(properties, name), &Lane::property) == 0) {
      fail("{} has no case for this backend{}{}", name, limits,
           selection.ops.empty() ? "" : " and these operators");
    }
  }
  if (lanes.empty()) fail("the backend has no operator that tensorvet knows{}", limits);
  return lanes;
}

uint64_t Plan::Edge::hash() const {
  return mix(mix(mix(seed, stable_hash(label.name) + label.scope), occurrence), option);
}

Plan::Plan(std::vector<Lane> lanes, uint64_t seed) : lanes_(std::move(lanes)), seed_(seed) {
  for (const Lane& lane : lanes_) {
    // Each operator's edges are swept in its own lanes.
    const bool is_graph = lane.property->subject == Property::Subject::graphs;
    sweeps_.push_back(is_graph ? std::vector<Edge>() : find_edges(lane, seed_of(lane)));
  }
}

uint64_t Plan::seed_of(const Lane& lane) const {
  return mix(mix(seed_, stable_hash(lane.property->name)), stable_hash(lane.subject) + lane.copy);
}

Case Plan::generate(uint64_t index, Recording* recording) const {
  const Lane& lane = lane_of(index);
  const auto generate_from = [&](Choices&& choices) {
    if (recording != nullptr) choices.record_into(*recording);
    return lane.generate(choices);
  };
  const std::vector<Edge>& sweep = sweeps_[index % lanes_.size()];
  const uint64_t turn = index / lanes_.size();
  if (turn < sweep.size()) return generate_from(SweepChoices(sweep[turn]));
  // Every other stretch keeps the generator's own odds.
  const uint64_t stretch = turn / kStretchLength;
  const uint64_t seed = seed_of(lane);
  return generate_from(
      SeededChoices(mix(seed, turn), stretch % 2 == 0 ? 0 : mix(seed + 1, stretch)));
}

uint64_t Plan::default_cases() const { return kDefaultCasesInLane * lanes_.size(); }

}  // namespace tensorvet
