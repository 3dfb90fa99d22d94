#include <algorithm>

#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/indexing/indexing.hpp"

namespace tensorvet::ops {
namespace {

constexpr int64_t kOpsetOfMean = 29;

// An integer one is rounded down.
Bounded mean_of(const RealMath::Sum& sum, size_t /*count*/) { return sum.mean(); }

template <class Sum>
auto mean_of(const Sum& sum, size_t count) {
  auto total = sum.total();
  const auto divisor = static_cast<decltype(total.value)>(count);
  if (total.certainty != Certainty::specified) total.certainty = Certainty::undetermined;
  total.value = total.value / divisor - (total.value % divisor < decltype(divisor){0} ? 1 : 0);
  return total;
}

// The first of the group is the element that was there, and the rest come in any order.
template <class Math>
typename Math::Number combined(const Math& math, std::string_view reduction,
                               std::vector<typename Math::Number>& group) {
  if (reduction == "none") {
    // Which of several updates lands last is open, but does not matter if they are alike.
    auto last = group.back();
    for (const auto& other : std::span(group).subspan(1)) {
      const bool is_alike =
          other.value == last.value || (std::isnan(other.value) && std::isnan(last.value));
      last.certainty =
          is_alike ? loosest(last.certainty, other.certainty) : Certainty::undetermined;
      last.radius = std::max(last.radius, other.radius);
    }
    if constexpr (std::is_same_v<Math, RealMath>) {
      if (group.size() > 2) last.sign_of_zero = Certainty::undetermined;
    }
    return last;
  }
  for (auto& each : group) each = math.load(each);
  if (reduction == "mul") return math.store(math.product(group));
  typename Math::Sum sum(math);
  auto extreme = group.front();
  for (const auto& each : group) {
    sum.add(each);
    extreme = reduction == "max" ? math.maximum(extreme, each) : math.minimum(extreme, each);
  }
  if (reduction == "mean") return math.store(mean_of(sum, group.size()));
  return math.store(reduction == "add" ? sum.total() : extreme);
}

void scatter_to(const Evaluation& in, const Dims& positions) {
  std::string_view reduction = in.attributes.get<std::string>("reduction");
  if (in[0].dtype == DType::boolean)
    reduction = reduction == "add" ? "max" : reduction == "mul" ? "min" : reduction;
  Dims order = counting(std::ssize(positions));
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(positions[i], i); });
  in.output().elements = with_math(in[0].dtype, in.arithmetic, [&]<class Math>(const Math& math) {
    auto elements = in[0].as<typename Math::Number>();
    const auto& updates = in[2].as<typename Math::Number>();
    decltype(elements) group;
    for (size_t i = 0; i < order.size();) {
      const int64_t target = positions[order[i]];
      group = {elements[target]};
      for (; i < order.size() && positions[order[i]] == target; ++i)
        group.push_back(updates[order[i]]);
      elements[target] = combined(math, reduction, group);
    }
    return elements;
  });
  in.output().loosen(in[1].least_certainty());
}

// Without a reduction, ONNX forbids naming an element twice.
bool draw_needs_distinct(Draw& draw) {
  if (draw.dtype() != DType::boolean && draw.takes_form("mean", kOpsetOfMean)) {
    draw.attributes.set("reduction", "mean");
    return false;
  }
  return draw.word("reduction", {"none", "add", "mul", "max", "min"}) == "none";
}

std::vector<TensorType> scattered_type(const Inference& in, const Shape& named) {
  if (in[0].dtype == DType::boolean && in.attributes.get<std::string>("reduction") == "mean")
    fail("bool has no mean");
  at_place("updates must have the shape that the indices name", [&] { merge(named, in[2].shape); });
  return {{in[0].dtype, in[0].shape}};
}

AttributeSpec reduction_attribute() {
  return word_spec("reduction", {"none", "add", "mul", "max", "min", "mean"});
}

int64_t opset_of_reduction(const Inference& in) {
  return in.attributes.get<std::string>("reduction") == "mean" ? kOpsetOfMean : 0;
}

// All candidates for the elements, as one list: those that were there, and then the updates.
void gradient_of_scatter(Backward& g) {
  const auto& reduction = g.attributes().get<std::string>("reduction");
  if (reduction == "none") {
    gradient_of_copying(g);
    return;
  }
  const int64_t count = g[0].size();
  const Term own = numbering(g, g[0].dims());
  const Term named =
      g.attributes().has("axis")
          ? own.then("GatherElements", {g[1]}, {{"axis", g.attributes().integer("axis")}})
          : own.then("GatherND", {g[1]});
  const auto joined = [](Term a, Term b) {
    return concatenated({a.reshaped({a.size()}), b.reshaped({b.size()})}, 0);
  };
  const Term targets = joined(own, named);
  const Term x = joined(g[0], g[2]);
  const auto spread = [&](Term each) { return each.reshaped({count}).then("Gather", {targets}); };
  const auto tally = [&](Term mask) {
    return spread(sum_by_position(mask.as(x.dtype()), targets, count));
  };
  Term gradient = spread(g.head());
  if (reduction == "mul") {
    const auto product = [&](Term factors) {
      return spread(g.filled({count}, 1, x.dtype())
                        .then("ScatterElements", {targets, factors}, {{"reduction", "mul"}}));
    };
    gradient = gradient_of_factors(gradient, x, tally, product);
  } else if (reduction == "mean") {
    gradient = gradient / tally(g.filled(x.dims(), 1, x.dtype()));
  } else if (reduction != "add") {
    const Term wins = is_equal(x, spread(g.output()));
    gradient = gradient * share_of(wins, tally(wins));
    g.conserve({0, 2});
  }
  g.give(0, gradient.slice(0, 0, count).reshaped(g[0].dims()));
  g.give(2, gradient.slice(0, count, x.size()).reshaped(g[2].dims()));
}

}  // namespace

Operator scatter_elements() {
  return {
      .name = "ScatterElements",
      .dtypes = kCommonDTypes,
      .operands = {{"x"}, index_operand("indices"), {"updates"}},
      .attributes = {integer_spec("axis", 0), reduction_attribute()},
      .draw = [](Draw& draw) { draw.data(draw_element_indices(draw, draw_needs_distinct(draw))); },
      .infer =
          [](const Inference& in) {
            check_element_indices(in);
            return scattered_type(in, in[1].shape);
          },
      .evaluate = [](const Evaluation& in) { scatter_to(in, positions_of_elements(in)); },
      .gradient = gradient_of_scatter,
      .breaches = {breach::axis(), breach::first_element(1, -1000000, "out of range"),
                   breach::longer(2, 0, "updates must have the shape")},
      .call_since = opset_of_reduction};
}

Operator scatter_nd() {
  return {
      .name = "ScatterND",
      .dtypes = kCommonDTypes,
      .operands = {{"x"}, index_operand("indices"), {"updates"}},
      .attributes = {reduction_attribute()},
      .draw =
          [](Draw& draw) { draw.data(draw_slice_indices(draw, draw_needs_distinct(draw), false)); },
      .infer = [](const Inference& in) { return scattered_type(in, shape_of_slices(in, 0)); },
      .evaluate = [](const Evaluation& in) { scatter_to(in, positions_of_slices(in, 0)); },
      .gradient = gradient_of_scatter,
      .breaches = {breach::first_element(1, -1000000, "out of range"),
                   breach::longer(1, -1, "last extent of indices"),
                   breach::longer(2, 0, "updates must have the shape")},
      .call_since =
          [](const Inference& in) {
            return std::max(opset_of_reduction(in), opset_of_slice_indices(in));
          }};
}

}  // namespace tensorvet::ops
