#include <algorithm>
#include <functional>
#include <set>

#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/core/order.hpp"
#include "ops/draw/draw.hpp"

// The operators that find the largest or smallest elements along an axis.

namespace tensorvet::ops {
namespace {

struct Preference {
  bool largest;
  bool last_of_equals;
  bool nan_is_best;  // Otherwise it counts as the largest number.
  bool any_order = false;
  bool has_free_ties = false;
};

// The elements of one line, from the best to the worst.
template <class Number>
class Ranking {
 public:
  Ranking(const std::vector<Number>& line, int64_t count, Preference preference)
      : line_(line), count_(count), preference_(preference), order_(counting(std::ssize(line))) {
    std::partial_sort(order_.begin(), order_.begin() + count, order_.end(), std::ref(*this));
    for (const Number& x : line) {
      has_nan_ = has_nan_ || std::isnan(x.value);
      certainty_ = loosest(certainty_, x.certainty);
    }
    if (has_nan_) certainty_ = loosest(certainty_, Certainty::conventional);
  }

  // Whether the first place is the better.
  bool operator()(int64_t i, int64_t j) const {
    const auto a = line_[i].value;
    const auto b = line_[j].value;
    if (std::isnan(a) != std::isnan(b))
      return std::isnan(a) == (preference_.largest || preference_.nan_is_best);
    if (a < b || b < a) return (b < a) == preference_.largest;
    return preference_.last_of_equals ? i > j : i < j;
  }

  // The places of the best ones: those that the backend chose, if it may have. `chosen` is empty if
  // it is not followed.
  std::vector<Signed> best(const Dims& chosen) const {
    const bool is_followed = !chosen.empty() && admits(chosen);
    Certainty certainty = certainty_;
    if (!is_followed && preference_.any_order && count_ > 1)
      certainty = loosest(certainty, Certainty::conventional);
    for (int64_t i = 1; !is_followed && i < std::ssize(line_); ++i) {
      const int64_t rival = order_[std::min(i, count_) - 1];
      if (may_compare_otherwise(line_[rival], line_[order_[i]]) ||
          (chosen.empty() && is_a_free_tie(rival, order_[i])))
        certainty = Certainty::undetermined;
    }
    if (!chosen.empty() && !are_places(chosen)) certainty = Certainty::specified;
    std::vector<Signed> places(count_);
    for (int64_t i = 0; i < count_; ++i)
      places[i] = {is_followed ? chosen[i] : order_[i], certainty};
    return places;
  }

 private:
  bool is_a_free_tie(int64_t i, int64_t j) const {
    return preference_.has_free_ties &&
           (line_[i].value == line_[j].value || may_compare_otherwise(line_[i], line_[j]));
  }

  // Distinct ones, inside the line.
  bool are_places(const Dims& chosen) const {
    const std::set<int64_t> distinct(chosen.begin(), chosen.end());
    return distinct.size() == chosen.size() && *distinct.begin() >= 0 &&
           *distinct.rbegin() < std::ssize(line_);
  }

  // Beside a NaN, what a search finds depends on its order, so any places will do.
  bool admits(Dims chosen) const {
    if (!are_places(chosen)) return false;
    if (preference_.any_order) std::ranges::sort(chosen, std::ref(*this));
    return has_nan_ ||
           std::equal(chosen.begin(), chosen.end(), order_.begin(),
                      [&](int64_t i, int64_t j) { return i == j || is_a_free_tie(i, j); });
  }

  const std::vector<Number>& line_;
  int64_t count_;
  Preference preference_;
  Dims order_;  // Only the first `count_` are sorted.
  bool has_nan_ = false;
  Certainty certainty_ = Certainty::specified;
};

// For each line along the axis. The result has `count` on that axis, and is row-major.
std::vector<Signed> best_along(const Evaluation& in, int64_t axis, int64_t count,
                               Preference preference) {
  preference.has_free_ties = in.arithmetic.has_free_ties;
  const AroundAxis around(in[0].dims, axis);
  std::vector<Signed> results(around.outer * count * around.inner);
  const bool is_followed = in.chosen != nullptr && in.chosen->size() == results.size();
  with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    std::vector<typename Math::Number> values;
    around.for_each_line([&](const Dims& line) {
      values.clear();
      for (const int64_t at : line)
        values.push_back(math.load(in[0].as<typename Math::Number>()[at]));
      const int64_t before = line.front() / around.inner / around.extent;
      const int64_t first = before * count * around.inner + line.front() % around.inner;
      Dims chosen(is_followed ? count : 0);
      for (int64_t i = 0; i < std::ssize(chosen); ++i)
        chosen[i] = (*in.chosen)[first + i * around.inner];
      const std::vector<Signed> places = Ranking(values, count, preference).best(chosen);
      for (int64_t i = 0; i < count; ++i) results[first + i * around.inner] = places[i];
    });
    return Elements{};
  });
  return results;
}

// Adds the data, with elements on the axis, and gives their count.
int64_t draw_lines(Draw& draw, int64_t default_axis) {
  Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  const int64_t axis = draw.axis(rank);
  dims[axis] = std::max<int64_t>(dims[axis], 1);
  draw.scores(dims, axis);
  draw.set("axis", draw.spelled(axis, rank), default_axis);
  return dims[axis];
}

int64_t axis_of(const Evaluation& in) {
  return normalize_axis(in.attributes.integer("axis"), std::ssize(in[0].dims));
}

void draw_arg(Draw& draw) {
  draw_lines(draw, 0);
  draw.flag("keepdims", true);
  draw.flag("select_last_index", false);
}

std::vector<TensorType> infer_arg(const Inference& in) {
  const bool keepdims = in.attributes.flag("keepdims");
  if (!in[0].shape.has_rank()) return {{DType::int64, in[0].shape}};
  Dims extents = in[0].shape.extents();
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), std::ssize(extents));
  if (extents[axis] == 0) fail("axis {} must have an element to choose, not extent 0", axis);
  extents[axis] = 1;
  if (!keepdims) extents.erase(extents.begin() + axis);
  return {{DType::int64, Shape(extents)}};
}

template <bool kLargest>
Operator arg_operator(std::string_view name) {
  return {.name = name,
          .dtypes = kNumbers,
          .operands = {{"x"}},
          .attributes = {integer_spec("axis", 0), flag_spec("keepdims", true),
                         flag_spec("select_last_index", false)},
          .draw = draw_arg,
          .infer = infer_arg,
          .evaluate =
              [](const Evaluation& in) {
                in.output().elements = best_along(
                    in, axis_of(in), 1, {kLargest, in.attributes.flag("select_last_index"), true});
              },
          .takes_masks = true,
          .breaches = {breach::axis()},
          .independence = [](const Inference& in, const Dims&,
                             int64_t axis) -> std::optional<InputAxes> {
            const int64_t along = normalize_axis(in.attributes.integer("axis"), in[0].shape.rank());
            const int64_t own = axis >= along && !in.attributes.flag("keepdims") ? axis + 1 : axis;
            return own == along ? std::nullopt : std::optional(InputAxes{{0, own}});
          }};
}

void draw_top_k(Draw& draw) {
  const int64_t extent = draw_lines(draw, -1);
  const size_t kind = draw.choices().weighted("k is", {5, 3, 2});
  const int64_t k =
      draw.choices().between("k", 1, kind == 0 ? std::min<int64_t>(extent, 5) : extent);
  draw.list({kind == 2 ? extent : k});
  draw.flag("largest", true);
  draw.set("sorted", draw.choices().chance("unsorted", 10) ? 0 : 1, 1);
  draw.outputs = 2;
}

std::vector<TensorType> infer_top_k(const Inference& in) {
  Shape shape = in[0].shape;
  if (!in[1].shape.admits({1})) fail("k must have shape [1], not {}", to_string(in[1].shape));
  if (shape.has_rank()) {
    Dims extents = shape.extents();
    int64_t& extent = extents[normalize_axis(in.attributes.integer("axis"), shape.rank())];
    const std::optional<Dims>& k = in[1].values;
    if (k && (k->front() < 1 || (extent != Shape::kUnknown && k->front() > extent))) {
      fail("k must lie between 1 and the axis's extent in {}, not be {}", to_string(shape),
           k->front());
    }
    extent = k ? k->front() : Shape::kUnknown;
    shape = Shape(extents);
  }
  return {{in[0].dtype, shape}, {DType::int64, shape}};
}

void evaluate_top_k(const Evaluation& in) {
  const int64_t axis = axis_of(in);
  const int64_t k = in[1].integers().front();
  const Preference preference{.largest = in.attributes.flag("largest"),
                              .any_order = !in.attributes.flag("sorted")};
  std::vector<Signed> places = best_along(in, axis, k, preference);
  const AroundAxis around(in[0].dims, axis);
  Dims sources(places.size());
  for (int64_t i = 0; i < std::ssize(places); ++i)
    sources[i] = around.position(i / around.inner / k, places[i].value, i % around.inner);
  in.outputs[0].elements = in[0].take(sources);
  // Whichever of a tie is chosen, its value is the same.
  Arithmetic fixed_ties = in.arithmetic;
  fixed_ties.has_free_ties = false;
  const std::vector<Signed> deciding =
      in.arithmetic.has_free_ties && in.chosen == nullptr
          ? best_along({in.inputs, in.attributes, fixed_ties, in.outputs}, axis, k, preference)
          : places;
  std::visit(
      [&](auto& values) {
        for (size_t i = 0; i < values.size(); ++i) values[i].certainty = deciding[i].certainty;
      },
      in.outputs[0].elements);
  in.outputs[1].elements = std::move(places);
}

// An element that has an equal may have been passed over for it, or have any of their places.
void gradient_of_top_k(Backward& g) {
  const int64_t axis = normalize_axis(g.attributes().integer("axis"), g[0].rank());
  const Term holds = is_equal(g[0].unsqueezed({axis + 1}), g.output().unsqueezed({axis}));
  const Term shares = share_of(holds, holds.as(g[0].dtype()).sum({axis}));
  g.give(0, (shares * g.head().unsqueezed({axis})).sum({axis + 1}).reshaped(g[0].dims()));
  g.conserve({0});
}

}  // namespace

Operator arg_max() { return arg_operator<true>("ArgMax"); }
Operator arg_min() { return arg_operator<false>("ArgMin"); }

Operator top_k() {
  return {.name = "TopK",
          .dtypes = kNumbers,
          .operands = {{"x"}, steering_operand("k")},
          .attributes = {integer_spec("axis", -1), flag_spec("largest", true),
                         flag_spec("sorted", true)},
          .draw = draw_top_k,
          .infer = infer_top_k,
          .evaluate = evaluate_top_k,
          .takes_masks = true,
          .gradient = gradient_of_top_k,
          .breaches = {breach::axis(), breach::first_element(1, 1000003, "k must lie between"),
                       breach::longer(1, 0, "k must have shape")}};
}

}  // namespace tensorvet::ops
