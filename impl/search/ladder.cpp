#include "search/ladder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "base/interrupt.hpp"
#include "case/bodies.hpp"
#include "case/cost.hpp"
#include "case/expect.hpp"
#include "case/fused_kernel.hpp"
#include "case/pieces.hpp"
#include "judge/estimate.hpp"
#include "ops/core/axes.hpp"

namespace tensorvet {
namespace {

using enum Rung::Form;

constexpr int64_t kMostElements = 1 << 24;

// A property that climbs only the first few meets most of the forms.
constexpr std::array<Rung, 16> kRungs{{
    {ragged_tiles, 64, LargeFill::normal},
    {ragged_tiles, 128, LargeFill::dominant},
    {whole_tiles, 64, LargeFill::whole},
    {long_axis, 4096, LargeFill::dominant, 0},
    {ragged_tiles, 256, LargeFill::normal},
    {whole_tiles, 128, LargeFill::dominant},
    {long_axis, 4096, LargeFill::normal, -1},
    {ragged_tiles, 64, LargeFill::large_mean},
    {many_elements, 1 << 20, LargeFill::normal},
    {long_axis, 4096, LargeFill::dominant, 1},
    {ragged_tiles, 256, LargeFill::rising},
    {whole_tiles, 256, LargeFill::wide},
    {ragged_tiles, 128, LargeFill::tiny},
    {long_axis, 4096, LargeFill::large_mean, -1},
    {many_elements, 1 << 20, LargeFill::whole},
    {many_elements, kMostElements, LargeFill::normal},
}};

// Twice what an unsigned index reaches, and just past what a signed one does.
constexpr std::array<int64_t, 2> kGiantSizes{int64_t{1} << 33, int64_t{9} << 28};
constexpr double kBytesOfAGiant = 0x1p31;

constexpr size_t kCopiesOfAKernel = 3;
constexpr int64_t kSurelyDrawnExtent = 16;
constexpr int64_t kShortExtent = 32;
constexpr uint64_t kFormsTried = 4;
constexpr uint64_t kRedrawnForms = 40;

// Efforts: of the usual rung, of one with a long axis, and of all the rungs of a costly kernel.
constexpr double kEffortOfARung = 1 << 20;
constexpr double kEffortOfALongRung = 3 << 20;
constexpr double kEffortOfALadder = 1 << 26;

// A task's own shape has no size to choose, and may be dear. So it meets a few kinds of values.
constexpr std::array kFillsOfATask{LargeFill::normal,     LargeFill::rising, LargeFill::dominant,
                                   LargeFill::large_mean, LargeFill::whole,  LargeFill::wide,
                                   LargeFill::tiny};
constexpr size_t kFewestFillsOfATask = 3;
constexpr double kEffortOfATask = 1 << 24;
constexpr double kEffortOfADearTask = 1 << 26;
constexpr double kRungsOfATask = 8;

// A new shape is traced, and each rung traces a few dozen. The first is what that takes for a step,
// as an effort, and the second counts the steps of all of the rungs.
constexpr double kEffortOfATracedStep = 1 << 11;
constexpr double kStepsOfATasksRungs = 1 << 10;

// Gives the planned sizes. Any other answer depends on its question and on no earlier one, so an
// outline has the same form as its case.
class RungChoices final : public SeededChoices {
 public:
  struct Theme {
    uint64_t seed;
    LargeFill fill;
    uint64_t dtype;
  };

  RungChoices(const Theme& theme, Dims sizes)
      : SeededChoices(theme.seed), theme_(theme), sizes_(std::move(sizes)) {}

  size_t axes_asked() const { return next_; }

 private:
  uint64_t answer(const Question& question) override {
    if (question.about == About::size)
      return answer_for_extent(next_++ < sizes_.size() ? sizes_[next_ - 1] : 1);
    const uint64_t key = mix(stable_hash(question.label.name), question.label.scope);
    reseed(mix(mix(theme_.seed, key), occurrences_[key]++));
    if (question.about == About::type && question.label.scope == 0)
      return theme_.dtype % (question.max + 1);
    if (question.label.name == kWithoutPatternsQuestion.name)
      return theme_.fill == LargeFill::rising ? 1 : 0;
    if (question.label.name != kLargeFillQuestion.name) return SeededChoices::answer(question);
    // A product of two sparse factors would be zero.
    if (theme_.fill == LargeFill::sparse && std::exchange(has_filled_, true))
      return static_cast<uint64_t>(LargeFill::normal);
    // A dominant element shows best beside ordinary ones.
    const bool is_mixed = theme_.fill == LargeFill::dominant || theme_.fill == LargeFill::wide;
    const bool takes_it =
        !is_mixed || std::exchange(needs_theme_, false) || answer_within({0, 1}) == 0;
    return static_cast<uint64_t>(takes_it ? theme_.fill : LargeFill::normal);
  }

  Theme theme_;
  Dims sizes_;
  size_t next_ = 0;
  bool needs_theme_ = theme_.seed % 2 == 0;  // Half of the time, the first input surely has it.
  bool has_filled_ = false;
  std::map<uint64_t, uint64_t> occurrences_;
};

// A formula keeps each of its steps whole, and a random result the distribution of each element.
size_t rungs_for(const Operator& op) {
  constexpr size_t kRungsOfTiles = 8;
  if (op.selects_by_value) return 0;  // Each outline would be as dear as its case.
  if (op.body != nullptr && !op.elementwise) return kRungsOfTiles;
  return kRungs.size() - (op.body != nullptr || op.is_random != nullptr ? 1 : 0);
}

// The position among a spec's extents of each that has an upper bound, and that bound.
std::vector<std::pair<size_t, int64_t>> upper_bounds(const Graph& spec) {
  std::vector<std::pair<size_t, int64_t>> bounds;
  size_t axis = 0;
  for (const Graph::Symbol& symbol : spec.symbols) {
    if (!symbol.is_extent) continue;
    int64_t bound = symbol.listed.empty() ? symbol.high : 0;
    for (const Attribute& value : symbol.listed) bound = std::max(bound, std::get<int64_t>(value));
    if (!symbol.listed.empty() || symbol.high != Graph::Symbol::kUnbounded)
      bounds.emplace_back(axis, bound);
    ++axis;
  }
  return bounds;
}

// Finds the extents of one large case.
class Climber {
 public:
  Climber(const Property& property, Domain domain, const RungChoices::Theme& theme,
          double least_effort)
      : property_(property),
        domain_(std::move(domain)),
        theme_(theme),
        random_(theme.seed),
        least_effort_(least_effort) {
    RungChoices smallest(theme, {});
    domain_.scale = Scale::outline;
    property.generate(smallest, domain_);
    sizes_.assign(smallest.axes_asked(), 1);
    order_ = counting(std::ssize(sizes_));
    for (size_t i = order_.size(); i > 1; --i)
      std::swap(order_[i - 1], order_[random_.upto(i - 1)]);
    for (const int64_t axis : counting(std::ssize(sizes_))) {
      if (!domain_.kernel || !is_short(axis)) tiled_.push_back(axis);
    }
  }

  const RungChoices::Theme& theme() const { return theme_; }
  const Dims& sizes() const { return sizes_; }

  // Of an input or a result.
  double largest_bytes() const {
    RungChoices choices(theme_, sizes_);
    const Case outline = property_.generate(choices, domain_);
    const CaseTypes types(outline, Knowledge::full);
    double largest = 0;
    for (const Strings* names : {&outline.steps.front().inputs, &outline.observe}) {
      for (const std::string& name : *names) {
        const TensorType& type = types.of(name);
        largest = std::max(largest, static_cast<double>(type.shape.element_count().value_or(0)) *
                                        size_of(type.dtype));
      }
    }
    return largest;
  }

  // Whether the backend takes calls of this form.
  bool is_supported() const {
    if (domain_.kernel) return true;
    Domain large = domain_;
    large.scale = Scale::large;
    RungChoices small(theme_, Dims(sizes_.size(), 2));
    return !domain_.backend->why_unsupported(property_.generate(small, large));
  }

  // Returns how near it came to the rung's aim. More is better.
  double climb(const Rung& rung, double most_at_once) {
    most_at_once_ = std::max(most_at_once, 3 * least_effort_);
    if (sizes_.empty()) return 0;
    if (rung.form == giant) return grow_to_the_bounds(rung);
    if (rung.form == many_elements) return grow_past(rung.size);
    const double budget = rung.form == long_axis ? kEffortOfALongRung : kEffortOfARung;
    double raised = 0;
    if (rung.form == declared)
      raised += raise(rung.axis, rung.size,
                      domain_.kernel->is_a_task() ? kEffortOfALongRung : 2 * kMostElements)
                    ? 1
                    : 0;
    if (const auto count = std::ssize(tiled_); rung.form == long_axis && count > 0) {
      const int64_t extent = random_.upto(1) == 0 ? rung.size : rung.size + remainder(256);
      raised += raise(tiled_[(rung.axis % count + count) % count], extent, budget) ? 3 : 0;
    }
    for (const int64_t axis : order_) {
      if (sizes_[axis] > 1 || std::ranges::count(tiled_, axis) == 0) continue;
      if (raise(axis, in_tiles(rung), budget)) {
        ++raised;
      } else if (domain_.kernel) {
        // A spec's axes are few, and each is likely to be tiled.
        raised += raise(axis, 128 + remainder(128), 2 * budget) ? 0.5 : 0;
      }
    }
    for (const int64_t axis : order_) {
      if (sizes_[axis] > 1) continue;
      const bool may_be_full = std::ranges::count(tiled_, axis) == 0 && random_.upto(2) == 0;
      if (!may_be_full || !raise(axis, kShortExtent, 2 * budget))
        raise(axis, 1 + static_cast<int64_t>(random_.upto(2)), 2 * budget);
    }
    return raised;
  }

 private:
  // A spec may hold an axis, such as that of the heads, to less than any tile.
  bool is_short(int64_t axis) const {
    const auto elements_at = [&](int64_t extent) {
      Dims sizes = sizes_;
      sizes[axis] = extent;
      return weigh(sizes).value_or(Cost()).elements;
    };
    return elements_at(kShortExtent) == elements_at(4 * kShortExtent) &&
           elements_at(1) < elements_at(kShortExtent);
  }

  int64_t remainder(int64_t tile) {
    return random_.upto(2) == 0 ? 1 : 1 + static_cast<int64_t>(random_.upto(tile / 2));
  }

  int64_t in_tiles(const Rung& rung) {
    if (rung.form == whole_tiles)
      return rung.size * (rung.size < 256 && random_.upto(1) == 0 ? 3 : 2);
    const int64_t tile = rung.form == ragged_tiles ? rung.size : 128;
    return tile + remainder(tile);
  }

  // Empty if the reference would refuse it, or take too much memory for it.
  std::optional<Cost> weigh(const Dims& sizes) const {
    stop_if_cancelled();
    try {
      RungChoices choices(theme_, sizes);
      const Case outline = property_.generate(choices, domain_);
      const Cost cost = cost_of(outline);
      if (cost.effort() <= kEffortOfALongRung) return cost;
      const Case plain = inlined(outline);
      const Pieces pieces(plain);
      const Cost at_once = pieces.count() == 1 ? cost : cost_of(pieces.at(0));
      if (at_once.effort() <= most_at_once_) return cost;
    } catch (const Error&) {
      return std::nullopt;
    }
    return std::nullopt;
  }

  bool raise(int64_t axis, int64_t extent, double budget) {
    Dims raised = sizes_;
    raised[axis] = extent;
    // Some outlines are as dear as their cases. Only products cost less than their extents
    // together.
    if (!domain_.kernel && domain_.operators.front().op->cost == nullptr &&
        std::accumulate(raised.begin(), raised.end(), 1.0, std::multiplies()) > budget)
      return false;
    const std::optional<Cost> cost = weigh(raised);
    if (!cost || cost->effort() > std::max(budget, 3 * least_effort_)) return false;
    sizes_ = std::move(raised);
    cost_ = *cost;
    return true;
  }

  // Of its largest input or result. Zero if it is no valid call.
  double largest_at(const Dims& sizes) const {
    try {
      RungChoices choices(theme_, sizes);
      return cost_of(property_.generate(choices, domain_)).largest;
    } catch (const Error&) {
      return 0;
    }
  }

  // An open extent stays at its least, since `int n` is no defect. So does one that the giant
  // tensor lacks, which would only add work.
  double grow_to_the_bounds(const Rung& rung) {
    std::vector<std::pair<size_t, int64_t>> bounds = upper_bounds(domain_.kernel->spec);
    if (bounds.empty()) return largest_at(sizes_);
    std::ranges::rotate(bounds, bounds.begin() + rung.axis % std::ssize(bounds));
    const auto wanted = static_cast<double>(rung.size);
    for (const auto& [axis, bound] : bounds) {
      if (largest_at(sizes_) >= wanted) break;
      for (sizes_[axis] = bound; sizes_[axis] > 1 && largest_at(sizes_) == 0;) sizes_[axis] /= 2;
    }
    const auto try_with = [&](size_t axis, int64_t extent, double least) {
      const int64_t before = std::exchange(sizes_[axis], extent);
      const bool is_enough = extent < before && largest_at(sizes_) >= least;
      if (!is_enough) sizes_[axis] = before;
      return is_enough;
    };
    const double reached = std::min(largest_at(sizes_), wanted);
    for (const auto& [axis, bound] : std::views::reverse(bounds)) try_with(axis, 1, reached);
    for (bool has_shrunk = true; has_shrunk;) {
      const auto longest = std::ranges::max_element(sizes_);
      has_shrunk = try_with(longest - sizes_.begin(), *longest - *longest / 8, reached);
    }
    return largest_at(sizes_);
  }

  // One or two axes share the growth. Others make up for one that can grow no more.
  double grow_past(int64_t elements) {
    const auto wanted = static_cast<double>(elements);
    double sharing = order_.size() > 1 && random_.upto(1) == 0 ? 2 : 1;
    cost_ = weigh(sizes_).value_or(Cost());
    Dims turns = order_;
    turns.push_back(order_.front());
    for (const int64_t axis : turns) {
      if (cost_.largest > wanted) break;
      double factor =
          std::pow(1.01 * wanted / std::max(cost_.largest, 1.0), 1 / std::exchange(sharing, 1));
      const auto grown = [&] {
        return static_cast<int64_t>(static_cast<double>(sizes_[axis]) * factor) + 1;
      };
      // The work may grow as a square.
      while (!raise(axis, grown(), 12 * wanted) && factor > 4) factor = std::sqrt(factor);
    }
    return std::min(cost_.largest, wanted + 1);
  }

  const Property& property_;
  Domain domain_;
  RungChoices::Theme theme_;
  Random random_;
  double least_effort_;
  Dims sizes_;
  Dims order_;  // In which the axes are raised.
  Dims tiled_;  // The axes that are not short.
  Cost cost_;
  double most_at_once_ = HUGE_VAL;  // The effort of a piece, or of a case that cannot be cut.
};

// What cannot be cut, such as a network with batch statistics, is judged whole.
std::vector<Rung> rungs_at_one_shape(const Case& outline) {
  const Case plain = inlined(outline);
  const double effort = cost_of(plain).effort();
  const bool is_dear = cost_of(Pieces(plain).at(0)).effort() > kEffortOfADearTask / 2 ||
                       (effort > kEffortOfADearTask && is_deep(plain));
  std::vector<Rung> rungs;
  for (const LargeFill fill : kFillsOfATask) {
    // A sample of the pieces costs the same at any size, so even a giant gets a few.
    const bool is_affordable = static_cast<double>(rungs.size()) * effort < kEffortOfATask;
    if (is_affordable || (rungs.size() < kFewestFillsOfATask && !is_dear))
      rungs.push_back({whole_tiles, -1, fill});
  }
  if (!(dtypes_of(plain) & kNarrowFloats).empty())
    rungs.insert(rungs.begin(), {whole_tiles, -1, LargeFill::sparse});
  return rungs;
}

}  // namespace

std::vector<std::pair<std::string, int64_t>> declared_extents(const Graph& spec) {
  std::vector<std::pair<std::string, int64_t>> extents;
  for (const Graph::Symbol& symbol : spec.symbols) {
    if (!symbol.is_extent || symbol.options() < 2 ||
        (symbol.listed.empty() && symbol.high == Graph::Symbol::kUnbounded))
      continue;
    for (int64_t at = symbol.listed.empty() ? symbol.options() - 1 : 0; at < symbol.options();
         ++at) {
      // With an extent of 1, many a result is rightly zero.
      if (const auto value = std::get<int64_t>(symbol.option(at)); value > 1)
        extents.emplace_back(symbol.name, value);
    }
  }
  return extents;
}

Ladder::Ladder(const Property& property, const Domain& domain, size_t copy)
    : property_(&property), domain_(domain), copy_(copy) {
  if (domain.scale != Scale::usual || (property.subject == Subject::kernels && !domain.kernel))
    return;
  rungs_.assign(kRungs.begin(), kRungs.begin() + std::min(property.rungs, kRungs.size()));
  if (!domain.kernel) {
    for (const Domain::Entry& entry : domain.operators)
      rungs_.resize(std::min(rungs_.size(), rungs_for(*entry.op)));
    return;
  }
  if (!rungs_.empty() && (copy % kCopiesOfAKernel > 0 || domain.kernel->is_backward))
    rungs_.pop_back();

  domain_.scale = Scale::outline;
  RungChoices smallest({}, {});
  const Case outline = property.generate(smallest, domain_);
  least_effort_ = cost_of(outline).effort();
  least_input_elements_ = input_elements(outline);
  if (rungs_.empty()) {
    const auto steps = static_cast<double>(outline.steps.front().body->steps.size());
    if (domain.kernel->is_a_task())
      least_effort_ = std::max(least_effort_, kEffortOfATracedStep * steps);
    return;
  }
  if (domain.kernel->has_one_shape()) {
    rungs_ = rungs_at_one_shape(outline);
    return;
  }
  const auto keep = [&](double rungs) {
    rungs_.resize(static_cast<size_t>(std::clamp(rungs, 1.0, static_cast<double>(rungs_.size()))));
  };
  if (domain.kernel->is_a_task()) {
    const auto steps = static_cast<double>(outline.steps.front().body->steps.size());
    keep(std::min({kRungsOfATask, kEffortOfATask / std::max(least_effort_, 1.0),
                   kStepsOfATasksRungs / steps}));
    if (least_effort_ <= kEffortOfARung && kRungsOfATask * steps <= kStepsOfATasksRungs)
      add_declared_extents();
    least_effort_ = std::max(least_effort_, kEffortOfATracedStep * steps);
    return;
  }
  keep(kEffortOfALadder / std::max(least_effort_, 1.0));
  add_declared_extents();
  if (domain.kernel->support.takes_giants && property.subject == Subject::kernels) add_giants();
}

// The copies of a kernel share them out. A solution has only one.
void Ladder::add_declared_extents() {
  const Graph& spec = domain_.kernel->spec;
  const size_t copies = domain_.kernel->is_a_task() ? 1 : kCopiesOfAKernel;
  size_t number = 0;
  for (const auto& [name, value] : declared_extents(spec)) {
    if (value <= kSurelyDrawnExtent && least_effort_ < 1000) continue;
    if (number++ % copies != copy_ % copies) continue;
    const auto symbol = std::ranges::find(spec.symbols, name, &Graph::Symbol::name);
    const auto axis =
        std::count_if(spec.symbols.begin(), symbol, [](const auto& it) { return it.is_extent; });
    rungs_.insert(rungs_.begin() + std::ssize(rungs_) / 2,
                  {declared, value, LargeFill::normal, axis});
  }
}

// Each copy of the task begins at another bound, and so may make another tensor the giant.
void Ladder::add_giants() {
  double last = 0;
  for (size_t i = 0; i < kGiantSizes.size(); ++i) {
    const Rung rung{giant, kGiantSizes[i], LargeFill::normal, static_cast<int64_t>(copy_ + i)};
    Climber climber(*property_, domain_, {0, rung.fill, widest_dtype()}, least_effort_);
    const double elements = climber.climb(rung, HUGE_VAL);
    if (elements != std::exchange(last, elements) && climber.largest_bytes() >= kBytesOfAGiant)
      rungs_.push_back(rung);
  }
}

uint64_t Ladder::widest_dtype() const {
  const std::vector<DType> dtypes = domain_.dtypes.members();
  return std::ranges::max_element(dtypes, {}, [](DType it) { return size_of(it); }) -
         dtypes.begin();
}

std::unique_ptr<Choices> Ladder::choices_for(uint64_t number, uint64_t seed) const {
  const Rung& rung = rungs_[number % rungs_.size()];
  // The dtypes take turns, and an operator's first four are its floats. The largest case is
  // cheapest in the first.
  const uint64_t turn = number + number / rungs_.size() + copy_;
  const bool needs_every_byte = rung.form == giant && copy_ % kCopiesOfAKernel == 0;
  const uint64_t dtype = needs_every_byte             ? widest_dtype()
                         : domain_.kernel             ? turn
                         : rung.size == kMostElements ? 0
                         : seed % 4 == 0              ? seed >> 8
                                                      : turn % 4;
  std::unique_ptr<Choices> best;
  double furthest = -1;
  for (uint64_t form = 0, tried = 0;
       tried < kFormsTried && furthest <= static_cast<double>(rung.size); ++form) {
    Climber climber(*property_, domain_, {mix(seed, form), rung.fill, dtype}, least_effort_);
    if (form < kRedrawnForms && !climber.is_supported()) continue;
    ++tried;
    // A case that can be judged by a sample is far cheaper, so any other is the last resort.
    const double most_at_once = tried == kFormsTried || rung.form == declared
                                    ? 3.5 * kMostElements
                                    : 2 * kEffortOfALongRung;
    if (const double reached = climber.climb(rung, most_at_once); reached > furthest) {
      furthest = reached;
      best = std::make_unique<RungChoices>(climber.theme(), climber.sizes());
    }
  }
  return best;
}

}  // namespace tensorvet
