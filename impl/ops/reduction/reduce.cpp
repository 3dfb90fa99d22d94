#include "ops/reduction/reduce.hpp"

#include <cmath>

#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"
#include "ops/reduction/softmax.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {

namespace {

std::vector<bool> reduced_axes(int64_t rank, const Dims& axes, bool noop) {
  std::vector<bool> reduced(rank, axes.empty() && !noop);
  for (const int64_t axis : normalize_axes(axes, rank)) reduced[axis] = true;
  return reduced;
}

}  // namespace

Reduction split_for_reduction(const Dims& dims, const Dims& axes, const Attributes& attributes) {
  const std::vector<bool> reduced =
      reduced_axes(std::ssize(dims), axes, attributes.flag("noop_with_empty_axes"));
  Reduction reduction{dims, dims};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    (reduced[axis] ? reduction.kept : reduction.folded)[axis] = 1;
  }
  return reduction;
}

Term lp_norm(Term x, const Dims& axes, int64_t p) {
  Composer& g = x.owner();
  if (p < 1) fail("attribute p must be at least 1, not {}", p);
  if (p <= 2) return x.then(p == 1 ? "ReduceL1" : "ReduceL2", {g.list(axes)});
  const double root = 1 / static_cast<double>(p);
  return x.widened()
      .then("Abs")
      .then("Pow", {g.integers({}, {p})})
      .sum(axes)
      .then("Pow", {g.number(root, DType::float32, kFloat32.unit_roundoff() * root)})
      .as(x.dtype());
}

namespace ops {
namespace {

void draw_reduction(Draw& draw, bool may_fold_nothing, bool takes_scores = false) {
  Dims dims = draw.shape();
  const int64_t rank = std::ssize(dims);
  const bool omitted = draw.choices().chance("axes omitted", 15);
  Dims axes = omitted ? Dims{} : draw.some_axes(rank);
  for (int64_t& axis : axes) axis = draw.spelled(axis, rank);
  draw.flag("keepdims", true);
  const bool noop = draw.flag("noop_with_empty_axes", false);
  const auto reduced = reduced_axes(rank, axes, noop);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (reduced[axis] && dims[axis] == 0 && !may_fold_nothing) dims[axis] = 1;
  }
  const auto folded = std::ranges::find(reduced, true) - reduced.begin();
  if (takes_scores && folded < rank) {
    draw.scores(dims, folded);
  } else {
    draw.data(dims);
  }
  if (!omitted) draw.list(axes);
}

void draw_reduce(Draw& draw) { draw_reduction(draw, true); }

// Of nothing, the mean is 0/0 and the log of the sum is -inf, and no integer is either.
void draw_nonempty_integers(Draw& draw) { draw_reduction(draw, is_float(draw.dtype())); }

void draw_maximum(Draw& draw) { draw_reduction(draw, true, true); }
void draw_log_sum_exp(Draw& draw) { draw_reduction(draw, is_float(draw.dtype()), true); }

std::vector<TensorType> infer_reduce(const Inference& in) {
  const Shape& shape = in[0].shape;
  const bool keepdims = in.attributes.flag("keepdims");
  const std::optional<Dims> axes = in.has(1) ? in[1].values : Dims{};
  if (!shape.has_rank() || !axes) {
    return {{in[0].dtype,
             shape.has_rank() && keepdims ? Shape::of_rank(shape.rank()) : Shape::unknown_rank()}};
  }
  const std::vector<bool> reduced =
      reduced_axes(shape.rank(), *axes, in.attributes.flag("noop_with_empty_axes"));
  Dims extents;
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    if (!reduced[axis] || keepdims) extents.push_back(reduced[axis] ? 1 : shape[axis]);
  }
  return {{in[0].dtype, Shape(extents)}};
}

std::optional<InputAxes> kept_axis(const Inference& in, const Dims& /*result*/, int64_t axis) {
  const std::optional<Dims> axes = in.has(1) ? in[1].values : Dims{};
  if (!axes) return std::nullopt;
  const std::vector<bool> reduced =
      reduced_axes(in[0].shape.rank(), *axes, in.attributes.flag("noop_with_empty_axes"));
  const bool keepdims = in.attributes.flag("keepdims");
  for (int64_t own = 0; own < std::ssize(reduced); ++own) {
    if ((keepdims || !reduced[own]) && axis-- == 0 && !reduced[own]) return InputAxes{{0, own}};
  }
  return std::nullopt;
}

// `Fold` is called with the arithmetic and the elements that make one result.
template <class Fold>
void evaluate_reduce(const Evaluation& in) {
  const ReferenceTensor& x = in[0];
  const auto [kept, folded] =
      split_for_reduction(x.dims, in.has(1) ? in[1].integers() : Dims{}, in.attributes);
  const Dims strides = row_major_strides(x.dims);
  const auto starts = strided_offsets(kept, strides);
  const auto members = starts.empty() ? Dims{} : strided_offsets(folded, strides);

  in.output().elements = with_math(x.dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    const auto& elements = x.as<typename Math::Number>();
    std::vector<typename Math::Number> results;
    std::vector<typename Math::Number> group;
    for (const int64_t start : starts) {
      group.clear();
      for (const int64_t member : members) group.push_back(math.load(elements[start + member]));
      results.push_back(math.store(Fold{}(math, group)));
    }
    return results;
  });
}

template <class Math>
typename Math::Sum summed(const Math& math, const std::vector<typename Math::Number>& terms) {
  typename Math::Sum sum(math);
  for (const auto& term : terms) sum.add(term);
  return sum;
}

template <class Math>
typename Math::Number sum_of_squares(const Math& math,
                                     const std::vector<typename Math::Number>& group) {
  typename Math::Sum sum(math);
  for (const auto& x : group) sum.add_product(x, x);
  return sum.total();
}

// Against overflow, libraries scale the elements first or fold them with hypot. Each element is
// then rounded in, even where the plain sum of squares is exact.
Bounded norm_of(const RealMath& math, const std::vector<Bounded>& group) {
  const auto root = [](double x) { return std::sqrt(std::isnan(x) ? x : std::max(x, 0.0)); };
  Bounded norm = math.elementary(root, sum_of_squares(math, group), {4, 0});
  const auto terms = std::ranges::count_if(group, [](const Bounded& x) { return x.value != 0; });
  if (terms > 1 && std::isfinite(norm.value))
    norm.radius += static_cast<double>(terms) * math.working().unit_roundoff() * norm.value;
  return norm;
}

// ONNX computes these two in floats, and does not say how the result becomes an integer again.
template <class T>
Whole<T> truncated(const WholeMath<T>& math, double value, Certainty certainty) {
  if (!(std::abs(value) < static_cast<double>(math.highest().value)))
    return {0, Certainty::undetermined};
  const auto radius = static_cast<float>(1 + std::abs(value) * 0x1p-22);
  return {static_cast<T>(value), loosest(certainty, Certainty::conventional),
          math.reading().pick({0.0F, radius})};
}

template <class T>
Whole<T> norm_of(const WholeMath<T>& math, const std::vector<Whole<T>>& group) {
  const Whole<T> squares = sum_of_squares(math, group);
  if (squares.certainty != Certainty::specified) return {0, Certainty::undetermined};
  return truncated(math, std::sqrt(static_cast<double>(squares.value)), squares.certainty);
}

template <class Math>
typename Math::Number log_sum_of(const Math& math,
                                 const std::vector<typename Math::Number>& group) {
  if constexpr (std::is_same_v<Math, RealMath>) {
    const Bounded sum = math.intermediate(summed(math, group).total());
    if (sum.straddles_zero()) return Bounded::undetermined(NAN);
    return math.elementary([](double v) { return std::log(v); }, sum, {4, 0, kErrorOfFastLog});
  }
  return {};
}

Bounded log_sum_exp_of(const RealMath& math, const std::vector<Bounded>& group) {
  return ShiftedExponentials(math, group).log_sum_exp();
}

template <class T>
Whole<T> log_sum_exp_of(const WholeMath<T>& math, const std::vector<Whole<T>>& group) {
  std::vector<Bounded> reals(group.size());
  for (size_t i = 0; i < group.size(); ++i)
    reals[i] = {static_cast<double>(group[i].value), 0, group[i].certainty};
  const Bounded result = log_sum_exp_of(RealMath(DType::float64, {}), reals);
  return truncated(math, result.value, result.certainty);
}

constexpr DTypeSet kSummable = kFloats | kWideIntegers;
constexpr DTypeSet kOrdered = kSummable | DTypeSet{DType::int8, DType::uint8, DType::boolean};

template <class Fold>
Operator reduction(std::string_view name, DTypeSet dtypes, void (*draw)(Draw&), Fold /*fold*/) {
  return {.name = name,
          .dtypes = dtypes,
          .operands = {{"x"}, omissible(steering_operand("axes"))},
          .attributes = {flag_spec("keepdims", true), flag_spec("noop_with_empty_axes", false)},
          .draw = draw,
          .infer = infer_reduce,
          .evaluate = evaluate_reduce<Fold>,
          .breaches = {breach::first_element(1, -40, "out of range"), breach::repeated_axis(1)},
          .independence = kept_axis};
}

// A reduction's terms, with the head and the output as they broadcast against x.
struct Folding {
  explicit Folding(Backward& g) : x(g[0]) {
    const Dims given = g.has(1) ? g.type_of(g[1].number()).values.value_or(Dims{}) : Dims{};
    const Reduction split = split_for_reduction(x.dims(), given, g.attributes());
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (split.folded[axis] != 1) axes.push_back(axis);
    }
    count = element_count(split.folded);
    head = g.head().reshaped(split.kept);
    y = g.output().reshaped(split.kept);
  }

  Term tally(Term mask) const { return mask.as(x.dtype()).sum(axes); }

  Term x;
  Term y;
  Term head;
  Dims axes;
  int64_t count;
};

void gradient_of_extreme(Backward& g) {
  const Folding f(g);
  const Term wins = is_equal(f.x, f.y);
  g.give(0, f.head * share_of(wins, f.tally(wins)));
  if (f.count > 0) g.conserve({0});
}

void gradient_of_product(Backward& g) {
  const Folding f(g);
  const auto tally = [&](Term mask) { return f.tally(mask); };
  const auto product = [&](Term x) {
    return x.then("ReduceProd", {g.list(f.axes)}, {{"noop_with_empty_axes", 1}});
  };
  g.give(0, gradient_of_factors(f.head, f.x, tally, product));
}

}  // namespace

Operator reduce_sum() {
  return reduction("ReduceSum", kSummable, draw_reduce,
                   [](const auto& math, const auto& group) { return summed(math, group).total(); })
      .with([](Backward& g) { g.give(0, Folding(g).head); });
}

Operator reduce_mean() {
  return reduction("ReduceMean", kSummable, draw_nonempty_integers,
                   [](const auto& math, const auto& group) { return summed(math, group).mean(); })
      .with([](Backward& g) {
        const Folding f(g);
        g.give(0, over_counts(f.head, {f.count}));
      });
}

Operator reduce_max() {
  return reduction("ReduceMax", kOrdered, draw_maximum,
                   [](const auto& math, const auto& group) {
                     auto highest = math.lowest();
                     for (const auto& element : group) highest = math.maximum(highest, element);
                     return highest;
                   })
      .taking_masks()
      .with(gradient_of_extreme);
}

Operator reduce_min() {
  return reduction("ReduceMin", kOrdered, draw_reduce,
                   [](const auto& math, const auto& group) {
                     auto least = math.highest();
                     for (const auto& element : group) least = math.minimum(least, element);
                     return least;
                   })
      .with(gradient_of_extreme);
}

Operator reduce_prod() {
  return reduction("ReduceProd", kSummable, draw_reduce,
                   [](const auto& math, const auto& group) { return math.product(group); })
      .with(gradient_of_product);
}

Operator reduce_l1() {
  return reduction("ReduceL1", kSummable, draw_reduce,
                   [](const auto& math, auto group) {
                     for (auto& element : group) element = math.absolute(element);
                     return summed(math, group).total();
                   })
      .with([](Backward& g) {
        const Folding f(g);
        g.give(0, f.head * kinked(f.x, 0, -1, 1));
      });
}

Operator reduce_l2() {
  return reduction("ReduceL2", kSummable, draw_reduce,
                   [](const auto& math, const auto& group) { return norm_of(math, group); })
      .with([](Backward& g) {
        const Folding f(g);
        g.give(0, f.head * f.x / f.y);
      });
}

Operator reduce_sum_square() {
  return reduction("ReduceSumSquare", kSummable, draw_reduce,
                   [](const auto& math, const auto& group) { return sum_of_squares(math, group); })
      .with([](Backward& g) {
        const Folding f(g);
        g.give(0, 2 * f.head * f.x);
      });
}

Operator reduce_log_sum() {
  return reduction("ReduceLogSum", kFloats, draw_reduce,
                   [](const auto& math, const auto& group) { return log_sum_of(math, group); })
      .with([](Backward& g) {
        const Folding f(g);
        g.give(0, f.head / f.x.sum(f.axes).then("Relu"));
      });
}

Operator reduce_log_sum_exp() {
  return reduction("ReduceLogSumExp", kSummable, draw_log_sum_exp,
                   [](const auto& math, const auto& group) { return log_sum_exp_of(math, group); })
      .taking_masks()
      .with([](Backward& g) {
        const Folding f(g);
        g.give(0, f.head * (f.x - f.y).then("Exp"));
      });
}

}  // namespace ops
}  // namespace tensorvet
