#include "choices/sweep.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

namespace tensorvet {
namespace {

constexpr size_t kSweptOccurrences = 6;  // One for each axis.
constexpr int kSweptOperands = 3;
constexpr uint64_t kMaxSweptRange = 32;
// Random search seldom returns to an option with less than one chance in this many, such as a very
// long axis. The sweep gives it several cases, so that it also meets the attributes that it needs.
constexpr uint64_t kRareOdds = 500;
constexpr size_t kCasesForARareOption = 4;
// An option is this rare because its cases take a hundred times as long as others.
constexpr uint64_t kCostlyOdds = 5000;
constexpr size_t kMostLateCases = 50;

// A question that a probe met.
struct Asked {
  Edge edge;  // Of its first option.
  size_t options;
  uint64_t rare_options;  // A bit for each.
  uint64_t costly_options;
};

// Seeded choices that report each question's options, and that can force one of them.
class SweepChoices final : public SeededChoices {
 public:
  SweepChoices(uint64_t seed, std::vector<Asked>& found)
      : SeededChoices(seed), seed_(seed), found_(&found) {}
  explicit SweepChoices(const Edge& forced)
      : SeededChoices(forced.seed), seed_(forced.seed), forced_(forced) {}

 private:
  uint64_t answer(const Question& question) override {
    const auto occurrence = static_cast<size_t>(std::ranges::count(asked_, question.label));
    asked_.push_back(question.label);
    if (forced_ && forced_->label == question.label && forced_->occurrence == occurrence) {
      // Many edges share a probe's seed, and would otherwise share the rest of the case.
      const Edge& edge = *forced_;
      reseed(edge.hash());
      if (question.bands.empty()) return edge.option;
      // In another dtype than its probe's, a case may have less room for this answer.
      const Band& band = question.bands[std::min(edge.option, question.bands.size() - 1)];
      // Just past a power of two is where a tail begins.
      return edge.is_rare ? band.high : answer_within(band);
    }
    // Code for a rare size is often written for the usual dtype alone.
    if (forced_ && forced_->is_rare && forced_->repeat % 2 == 0 && question.about == About::type) {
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
    if (question.about == About::count && seed_ % 2 == 1)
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
  std::optional<Edge> forced_;
};

uint64_t hash_of_question(const Edge& edge) {
  return mix(mix(edge.seed, stable_hash(edge.label.name) + edge.label.scope), edge.occurrence);
}

// Of the probes that met an edge, any will do; taking them all from the first would leave the rest
// of each case the same.
void add_edges(std::span<const Asked> probes, std::vector<Edge>& sweep) {
  std::vector<uint64_t> hashes;
  hashes.reserve(probes.size());
  for (const Asked& probe : probes) hashes.push_back(hash_of_question(probe.edge));
  std::vector<std::pair<uint64_t, const Asked*>> met;
  for (size_t option = 0; option < std::ranges::max(probes, {}, &Asked::options).options;
       ++option) {
    met.clear();
    for (size_t i = 0; i < probes.size(); ++i) {
      if (option < probes[i].options) met.emplace_back(mix(hashes[i], option), &probes[i]);
    }
    const auto most = std::min(met.size(), kCasesForARareOption);
    std::ranges::partial_sort(met, met.begin() + static_cast<ptrdiff_t>(most), {},
                              [](const auto& each) { return each.first; });
    for (size_t i = 0; i < most; ++i) {
      auto [edge, options, rare_options, costly_options] = *met[i].second;
      edge.option = option;
      edge.is_rare = (rare_options >> option & 1) != 0;
      edge.is_costly = (costly_options >> option & 1) != 0;
      edge.repeat = i;
      if (i == 0 || (edge.is_rare && edge.occurrence < 2)) sweep.push_back(edge);
    }
  }
}

std::vector<Edge> find_edges(const Asker& ask, uint64_t seed, uint64_t probes) {
  std::vector<Asked> found;
  for (uint64_t probe = 0; probe < probes; ++probe) {
    SweepChoices choices(mix(~seed, probe), found);
    ask(choices);
  }
  const auto question_of = [](const Asked& it) {
    return std::tuple(it.edge.occurrence, it.edge.label.scope, it.edge.label.name);
  };
  std::ranges::sort(found, {}, question_of);
  std::vector<Edge> sweep;
  for (auto first = found.begin(); first != found.end();) {
    const auto last =
        std::ranges::upper_bound(first, found.end(), question_of(*first), {}, question_of);
    add_edges({std::exchange(first, last), last}, sweep);
  }
  // Each question is swept once before any is swept again, and low options, which make small cases,
  // come first.
  std::ranges::sort(sweep, [](const Edge& a, const Edge& b) {
    const auto order = std::tie(a.occurrence, a.option, a.label.scope, a.label.name) <=>
                       std::tie(b.occurrence, b.option, b.label.scope, b.label.name);
    return std::is_eq(order) ? a.hash() < b.hash() : std::is_lt(order);
  });
  return sweep;
}

}  // namespace

uint64_t Edge::hash() const { return mix(hash_of_question(*this), option); }

Sweep::Sweep(const Asker& ask, uint64_t seed, uint64_t end, uint64_t probes) : end_(end) {
  for (const Edge& edge : find_edges(ask, seed, probes)) {
    const bool waits =
        edge.is_costly && edge.occurrence + edge.repeat > 0 && late_.size() < kMostLateCases;
    (waits ? late_ : edges_).push_back(edge);
  }
}

const Edge* Sweep::at(uint64_t turn) const {
  if (turn < end_ && end_ - turn <= late_.size()) return &late_[end_ - turn - 1];
  if (turn >= end_) turn -= late_.size();
  return turn < edges_.size() ? &edges_[turn] : nullptr;
}

std::unique_ptr<Choices> choices_at(const Edge& edge) {
  return std::make_unique<SweepChoices>(edge);
}

}  // namespace tensorvet
