#include "properties/graphs/draw_outline.hpp"

#include <algorithm>
#include <set>

#include "ops/core/axes.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet {
namespace {

// Of the position among an extent's values, which is one less than an unconstrained extent. Fused
// kernels work in tiles, so the ends of the first few have better odds than an operator's.
constexpr std::array<Band, 13> kPositionBands{{
    {0, 0, 1200},
    {1, 1, 1500},
    {2, 5, 2500},
    {6, 8, 900},
    {9, 140, 500},
    {14, 16, 700},
    {30, 32, 600},
    {62, 64, 300},
    {126, 128, 150},
    {254, 256, 60},
    {1022, 1024, 30},
    {4094, 4096, 10},
    {65534, 65536, 2},
}};

// Only so that no count overflows.
constexpr double kLargestWork = 1e14;

// Where the smallest call is large already, others may be this many times its work.
constexpr double kRoomToGrow = 8;

// A value for each of a spec's numbers, and then for each leading axis.
class Sizes {
 public:
  Sizes(Choices& choices, const FusedKernel& kernel, DType dtype, bool is_large)
      : kernel_(kernel), dtype_(dtype), symbols_(kernel.spec.symbols) {
    if (std::ranges::any_of(kernel.spec.inputs, &Graph::Parameter::has_leading_axes)) {
      const int rank = std::array{1, 2, 3, 0}[choices.weighted(kRankQuestion, {5, 5, 2, 1})];
      symbols_.insert(symbols_.end(), rank, {.is_extent = true});
    }
    for (const Graph::Symbol& number : symbols_)
      positions_.push_back(is_large && number.is_extent
                               ? position_from(number, draw_large_extent(choices))
                               : draw_position(choices, number));
    if (is_large || symbols_.empty() || !choices.chance("an empty extent", 4)) return;
    const size_t chosen = choices.upto("the empty extent", symbols_.size() - 1);
    if (symbols_[chosen].is_extent && symbols_[chosen].allows(0)) emptied_ = chosen;
  }

  // Sized as if none were empty, since a kernel may loop over the other extents all the same.
  Case outline(double work) {
    const std::optional<size_t> emptied = std::exchange(emptied_, std::nullopt);
    Case full = fitted_to(work);
    while (const Graph::Parameter* crowded = kernel_.crowded_input(full)) {
      make_room_in(*crowded);
      full = valid_outline().the_case;
    }
    emptied_ = emptied;
    if (!emptied) return full;
    Case empty = valid_outline().the_case;
    return kernel_.crowded_input(empty) == nullptr ? empty : full;
  }

 private:
  Case fitted_to(double work) {
    // Otherwise the types themselves could overflow.
    while (volume() > std::max(work, kFusedWork * kFusedWork) && halve_the_largest()) continue;
    FusedKernel::Outline outline = valid_outline();
    if (outline.work <= work) return std::move(outline.the_case);
    Sizes smallest = *this;
    std::ranges::fill(smallest.positions_, 0);
    const double limit = std::max(work, kRoomToGrow * smallest.valid_outline().work);
    // A call that had to grow again would do so for ever.
    for (std::set<Dims> tried;
         outline.work > limit && halve_the_largest() && tried.insert(positions_).second;)
      outline = valid_outline();
    return std::move(outline.the_case);
  }

  // Shortens it, or else gives its indices more values.
  void make_room_in(const Graph::Parameter& crowded) {
    const auto sets_the_bound = [&](size_t i) {
      return crowded.below && mentions(*crowded.below, symbols_[i].name);
    };
    const auto is_an_axis = [&](size_t i) {
      const std::string& name = symbols_[i].name;
      return !sets_the_bound(i) &&
             (name.empty() ? crowded.has_leading_axes
                           : std::ranges::any_of(crowded.shape, [&](const Size& size) {
                               return mentions(size, name);
                             }));
    };
    if (halve_the_largest(is_an_axis)) return;
    for (size_t i = 0; i < symbols_.size(); ++i) {
      const int64_t last = std::min<int64_t>(symbols_[i].options() - 1, kPositionBands.back().high);
      if (!sets_the_bound(i) || positions_[i] >= last) continue;
      positions_[i] = std::min(2 * positions_[i] + 1, last);
      return;
    }
    fail("the spec of {}: {} has too many elements for them to be distinct", kernel_.support.op,
         crowded.name);
  }

  static int64_t draw_position(Choices& choices, const Graph::Symbol& number) {
    const auto last = static_cast<uint64_t>(number.options() - 1);
    if (!number.listed.empty()) return static_cast<int64_t>(choices.upto("listed value", last));
    if (number.high != Graph::Symbol::kUnbounded && choices.chance("the highest", 3))
      return number.options() - 1;
    const Ruler ruler{std::get<int64_t>(number.option(0)), number.step};
    return static_cast<int64_t>(choices.banded(kExtentQuestion.with(ruler), kPositionBands,
                                               std::min(last, kPositionBands.back().high)));
  }

  // Of the least value that is so large, or else of the highest.
  static int64_t position_from(const Graph::Symbol& extent, int64_t wanted) {
    const auto value_at = [&](int64_t position) {
      return std::get<int64_t>(extent.option(position));
    };
    if (extent.listed.empty())
      return std::min((std::max<int64_t>(wanted - value_at(0), 0) + extent.step - 1) / extent.step,
                      extent.options() - 1);
    return std::ranges::min(counting(extent.options()), {}, [&](int64_t position) {
      return std::pair(value_at(position) < wanted, std::abs(value_at(position) - wanted));
    });
  }

  Attribute value(size_t i) const {
    return emptied_ == i ? Attribute(int64_t{0}) : symbols_[i].option(positions_[i]);
  }

  double volume() const {
    double product = 1;
    for (size_t i = 0; i < symbols_.size(); ++i) {
      if (symbols_[i].is_extent) product *= static_cast<double>(std::get<int64_t>(value(i)) + 1);
    }
    return product;
  }

  bool halve_the_largest(const std::function<bool(size_t)>& among = [](size_t) { return true; }) {
    int64_t* largest = nullptr;
    for (size_t i = 0; i < symbols_.size(); ++i) {
      if (symbols_[i].is_extent && among(i) && positions_[i] > (largest == nullptr ? 0 : *largest))
        largest = &positions_[i];
    }
    if (largest != nullptr) *largest /= 2;
    return largest != nullptr;
  }

  // A task's extents may have to agree in ways that are not declared. Its own surely do.
  bool grow_towards_the_task() {
    const Dims before = positions_;
    for (size_t i = 0; i < symbols_.size() && kernel_.is_a_task(); ++i)
      positions_[i] = std::min(2 * positions_[i] + 1, symbols_[i].options() - 1);
    return positions_ != before;
  }

  // Nobody should have to say that an operator such as ArgMax takes no empty axis.
  FusedKernel::Outline valid_outline() {
    Attributes values;
    Dims leading;
    for (size_t i = 0; i < symbols_.size(); ++i) {
      if (symbols_[i].name.empty()) {
        leading.push_back(std::get<int64_t>(value(i)));
      } else {
        values.set(symbols_[i].name, value(i));
      }
    }
    values.set(Graph::kLeadingAxes, leading);
    try {
      return kernel_.outline(dtype_, values);
    } catch (const Error&) {
      if (!std::exchange(emptied_, std::nullopt) && !grow_towards_the_task()) throw;
      return valid_outline();
    }
  }

  const FusedKernel& kernel_;
  DType dtype_;
  std::vector<Graph::Symbol> symbols_;
  Dims positions_;
  std::optional<size_t> emptied_;
};

}  // namespace

Case draw_outline(Choices& choices, const FusedKernel& kernel, DType dtype, double work) {
  return Sizes(choices, kernel, dtype, false).outline(work);
}

Case draw_large_outline(Choices& choices, const FusedKernel& kernel, DType dtype) {
  return Sizes(choices, kernel, dtype, true).outline(kLargestWork);
}

}  // namespace tensorvet
