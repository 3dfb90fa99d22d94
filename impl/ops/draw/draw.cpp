#include "ops/draw/draw.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ops/core/operator.hpp"
#include "ops/draw/large_values.hpp"
#include "ops/draw/mask.hpp"
#include "ops/draw/values.hpp"

namespace tensorvet {
namespace {

// Answers 0 to 5 stand for extents 1 to 6, and answer 6 for extent 0: an empty tensor is an edge,
// so a shrunk case has one only if the failure needs it. Higher answers stand for themselves.
constexpr uint64_t kEmptyAnswer = 6;

// Long axes are so rare that they take about half of a run's time, and no more.
constexpr std::array<Band, 14> kExtentBands{{
    {0, 0, 6600},
    {1, 1, 7500},
    {2, 2, 5400},
    {3, 5, 3900},
    {kEmptyAnswer, kEmptyAnswer, 2100},
    {7, 9, 1200},
    {10, 140, 300},
    {15, 17, 750},
    {31, 33, 450},
    {141, 1100, 50},
    {255, 257, 80},
    {1023, 1025, 30},
    {4095, 4097, 12},
    {65535, 65537, 2},
}};

constexpr int64_t kLargestVolume = int64_t{1} << 28;  // Of a large call's extents together.

// Where no extent may be 0.
int64_t extent_for_answer(uint64_t answer) {
  return static_cast<int64_t>(answer < kEmptyAnswer ? answer + 1 : answer);
}

}  // namespace

int64_t draw_large_extent(Choices& choices) {
  const uint64_t answer = choices.upto(kExtentQuestion.with({.none = kEmptyAnswer}), INT32_MAX);
  return extent_for_answer(answer);
}

uint64_t answer_for_extent(int64_t extent) {
  return std::cmp_greater(extent, kEmptyAnswer) ? extent : extent - 1;
}

// Room for the longest axis beside a few short ones; much less once the call is no longer thin.
int64_t Draw::longest_affordable() const {
  if (is_large()) return std::max<int64_t>(1, kLargestVolume / spent_);
  return std::max<int64_t>(
      1, std::min<int64_t>(spent_ <= 3 ? 200'000 : 20'000, style_.budget) / spent_);
}

void Draw::call(const Operator& op) {
  op.draw(*this);
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
}

DType Draw::own_dtype(std::string_view question, DType usual, DTypeSet allowed) {
  if (!style_.mixes_dtypes || !choices_.chance("mixed dtypes", 12)) return usual;
  return any_dtype(question, allowed);
}

DType Draw::any_dtype(std::string_view question, DTypeSet allowed) {
  return draw_dtype(choices_, question, allowed & style_.dtypes);
}

bool Draw::takes_form(std::string_view question, int64_t opset) {
  return style_.limits.opset >= opset && choices_.chance(question, 20);
}

Values Draw::mostly(Values range) {
  return choices_.chance("any values", 15) ? Values::any : range;
}

int64_t Draw::few(std::string_view question, int64_t most) {
  const int64_t count = std::min(choices_.between(question, 1, most), longest_affordable());
  spent_ *= count;
  return count;
}

int64_t Draw::divisor(std::string_view question, int64_t count) {
  Dims divisors{1};
  for (int64_t each = 2; each <= std::min<int64_t>(count, 32); ++each) {
    if (count % each == 0) divisors.push_back(each);
  }
  if (count > divisors.back()) divisors.push_back(count);
  return choices_.pick(question, divisors);
}

std::optional<Dims> Draw::take_anchor(int64_t min_rank, int64_t max_rank) {
  std::optional<Dims> anchor = std::exchange(style_.anchor, std::nullopt);
  if (!anchor || std::ssize(*anchor) < min_rank || std::ssize(*anchor) > max_rank)
    return std::nullopt;
  for (const int64_t extent : *anchor) spent_ *= std::max<int64_t>(extent, 1);
  return anchor;
}

// The axis that it will be for is not known here.
int64_t Draw::extent() {
  int64_t multiple = style_.limits.multiple;
  for (const auto& [axis, each] : style_.limits.multiples) {
    if (!choices_.chance("no multiple", 40)) multiple = std::lcm(multiple, each);
  }
  return extent_in_multiples(multiple);
}

int64_t Draw::extent_in_multiples(int64_t multiple) {
  constexpr int64_t kMaxElementsInMultiples = 1 << 19;
  const Choices::Leaning upright(choices_, 0);
  if (is_large()) {
    const int64_t wanted = std::min(draw_large_extent(choices_), longest_affordable());
    const int64_t extent = (wanted + multiple - 1) / multiple * multiple;
    spent_ *= extent;
    return extent;
  }
  const int64_t longest =
      std::min(longest_affordable(), style_.scale == Scale::tiny ? 6 : INT64_MAX);
  const uint64_t answer = choices_.banded(kExtentQuestion.with({0, multiple, kEmptyAnswer}),
                                          kExtentBands, std::max<uint64_t>(longest, kEmptyAnswer));
  if (answer == kEmptyAnswer && style_.may_be_empty && style_.limits.empty) return 0;
  if (multiple > kMaxElementsInMultiples / spent_) multiple = 1;
  const int64_t wanted = extent_for_answer(answer);
  const int64_t extent = multiple * std::min(wanted, std::max<int64_t>(longest / multiple, 1));
  spent_ *= extent;
  return extent;
}

Dims Draw::shape(int64_t min_rank, int64_t max_rank) {
  if (auto anchor = take_anchor(min_rank, max_rank)) return *anchor;
  const Limits& limits = style_.limits;
  if (inputs.empty() && limits.min_rank <= max_rank && min_rank <= limits.max_rank) {
    min_rank = std::max(min_rank, limits.min_rank);
    max_rank = std::min(max_rank, limits.max_rank);
  }
  // Like an empty tensor, a scalar is an edge and not the simplest choice.
  if (min_rank == 0 && ((!is_large() && choices_.chance("scalar", 8)) || max_rank == 0)) return {};
  min_rank = std::max<int64_t>(min_rank, 1);
  constexpr std::array<uint32_t, kMaxDrawnRank> kRankWeights{22, 32, 20, 10, 5, 3};
  const auto weights = std::span(kRankWeights).subspan(min_rank - 1, max_rank - min_rank + 1);
  Dims dims(min_rank + choices_.weighted(kRankQuestion, weights));
  // Square shapes hide a swapped axis from every check but that of the values.
  const bool square = dims.size() > 1 && !is_large() && choices_.chance("square", 8);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (square && axis > 0 && dims[0] <= longest_affordable()) {
      dims[axis] = dims[0];
      spent_ *= std::max<int64_t>(dims[0], 1);
    } else {
      dims[axis] = extent_in_multiples(limits.multiple_at(axis, std::ssize(dims)));
    }
  }
  return dims;
}

Dims Draw::partner(Dims& joint, int64_t max_rank) {
  if (!style_.limits.broadcast) return joint;
  {
    // Programs are full of scalar operands, and runtimes have paths and rewrites for them.
    const Choices::Leaning upright(choices_, 0);
    if (choices_.chance("one element", 15)) {
      Dims ones(joint.empty() || choices_.chance("scalar operand", 60) ? 0 : 1, 1);
      return ones;
    }
  }
  if (!choices_.chance("broadcast", 50)) return joint;
  Dims dims = joint;
  for (int64_t& mine : dims) {
    if (choices_.chance("axis differs", 40)) mine = mine == 1 ? extent() : 1;
  }
  const int64_t rank = std::ssize(dims);
  switch (choices_.weighted("rank differs", {5, 3, 2})) {
    case 1:
      dims.erase(dims.begin(), dims.begin() + choices_.between("axes dropped", rank > 0, rank));
      break;
    case 2:
      while (std::ssize(dims) < max_rank) {
        dims.insert(dims.begin(), extent());
        if (!choices_.chance("another leading axis", 30)) break;
      }
      break;
    default: break;
  }
  joint = broadcast(Shape(joint), Shape(dims)).extents();
  return dims;
}

int64_t Draw::axis(int64_t rank) { return choices_.between("axis", 0, rank - 1); }

int64_t Draw::spelled(int64_t axis, int64_t rank) {
  return choices_.chance("negative axis", 35) ? axis - rank : axis;
}

Dims Draw::some_axes(int64_t rank) {
  Dims axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (!choices_.chance("skip axis", 50)) axes.push_back(axis);
  }
  return choices_.chance("axes out of order", 30) ? shuffled(std::move(axes)) : axes;
}

Dims Draw::shuffled(Dims items) {
  for (size_t i = 0; i + 1 < items.size(); ++i) {
    std::swap(items[i], items[i + choices_.upto("swap", items.size() - 1 - i)]);
  }
  return items;
}

Dims Draw::lengths(int64_t count, int64_t longest) {
  const std::vector<uint64_t> paddings = choices_.many("padding", count, longest - 1);
  Dims all(paddings.size());
  std::ranges::transform(paddings, all.begin(),
                         [&](uint64_t padding) { return longest - static_cast<int64_t>(padding); });
  return all;
}

DrawnInput& Draw::tensor(DType dtype, const Dims& dims, Values values) {
  const Choices::Leaning upright(choices_, 0);
  const Choices::Scope scope(choices_, inputs.size());
  const int64_t first = 1 + 10 * std::ssize(inputs);
  const Values range = std::max(values, style_.values);
  const auto drawn = [&] {
    if (style_.scale == Scale::outline) return blank_tensor(dtype, dims);
    if (style_.scale == Scale::large) return draw_large_tensor(choices_, dtype, dims, first, range);
    return Tensor::from_bits(dtype, dims,
                             draw_values(choices_, dtype, element_count(dims), first, range));
  };
  return inputs.emplace_back().emplace(DrawnInput{drawn()});
}

DrawnInput& Draw::scores(const Dims& dims, int64_t axis) {
  const bool may_mask = is_float(dtype_) && (style_.values == Values::any || style_.needs_gradient);
  // A mask shows the most on a line of several tiles, and those are rare.
  if (!may_mask || !choices_.chance("masked", dims[axis] > 8 ? 35 : 10)) return data(dims);
  DrawnInput& input = tensor(dtype_, dims, Values::moderate);
  if (style_.scale != Scale::outline) draw_mask_over(choices_, input.tensor, axis);
  return input;
}

void Draw::positive(DType dtype, const Dims& dims, bool or_zero, Values values) {
  DrawnInput& input = tensor(dtype, dims, values);
  if (style_.scale == Scale::outline) return;
  std::vector<double> reals = input.tensor.reals();
  for (double& x : reals) x = or_zero || std::abs(x) > 0 ? std::abs(x) : 1;
  input = {is_float(dtype) ? Tensor::from_reals(dtype, dims, reals)
                           : Tensor::from_integers(dtype, dims, Dims(reals.begin(), reals.end())),
           false};
}

void Draw::integers(DType dtype, const Dims& dims, const Dims& values) {
  inputs.emplace_back(DrawnInput{Tensor::from_integers(dtype, dims, values), false});
}

void Draw::list(const Dims& values, DType dtype) { integers(dtype, {std::ssize(values)}, values); }

void Draw::reals(DType dtype, const Dims& dims, const Reals& values) {
  inputs.emplace_back(DrawnInput{Tensor::from_reals(dtype, dims, values), false});
}

void Draw::spread(DType dtype, const Dims& dims, double low, double high, uint64_t levels) {
  const Choices::Scope scope(choices_, inputs.size());
  Reals values;
  for (const uint64_t level : choices_.many("element", element_count(dims), levels))
    values.push_back(low + (high - low) * static_cast<double>(level) / static_cast<double>(levels));
  reals(dtype, dims, values);
}

void Draw::indices(DType dtype, const Dims& dims, int64_t count) {
  const Choices::Scope scope(choices_, inputs.size());
  const std::vector<uint64_t> drawn = choices_.many("index", element_count(dims), count - 1);
  integers(dtype, dims, Dims(drawn.begin(), drawn.end()));
}

bool Draw::gives(std::string_view question, uint32_t percent) {
  const bool is_given = choices_.chance(question, percent);
  if (!is_given) omit();
  return is_given;
}

DrawnInput& Draw::input_at(int64_t position) {
  std::optional<DrawnInput>& input =
      inputs.at(position < 0 ? position + std::ssize(inputs) : position);
  TV_ASSERT(input.has_value());
  return *input;
}

void Draw::set(std::string_view name, int64_t value, std::optional<int64_t> fallback) {
  if (value != fallback || choices_.chance("default spelled out", 50)) attributes.set(name, value);
}

void Draw::real(std::string_view name, std::initializer_list<double> values) {
  const uint64_t choice = choices_.upto(name, values.size() + 1);
  if (choice > 1) attributes.set(name, kFloat32.round(values.begin()[choice - 2]));
}

std::string_view Draw::word(std::string_view name, std::initializer_list<std::string_view> values) {
  const std::string_view value = choices_.pick(name, values);
  if (value != *values.begin() || choices_.chance("default spelled out", 50)) {
    attributes.set(name, std::string(value));
  }
  return value;
}

Dims Draw::positions(int64_t count, int64_t extent) {
  const int64_t spellings = choices_.chance("negative indices", 40) ? 2 * extent : extent;
  Dims indices;
  for (const uint64_t word : choices_.many("index", count, spellings - 1)) {
    const auto index = static_cast<int64_t>(word);
    indices.push_back(index < extent ? index : extent - 1 - index);
  }
  return indices;
}

bool Draw::flag(std::string_view name, bool fallback) {
  const bool value = choices_.chance(name, 45) ? !fallback : fallback;
  set(name, value ? 1 : 0, fallback ? 1 : 0);
  return value;
}

}  // namespace tensorvet
