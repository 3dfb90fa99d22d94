#include <algorithm>
#include <numeric>

#include "ops/indexing.hpp"

namespace tensorvet::ops {
namespace {

// The first of the group is the element that was there, and the rest come in any order.
template <class Math>
typename Math::Number combined(const Math& math, std::string_view reduction,
                               std::vector<typename Math::Number>& group) {
  if (reduction == "none") {
    if (group.size() > 2) group.back().certainty = Certainty::undetermined;
    return group.back();
  }
  for (auto& each : group) each = math.load(each);
  if (reduction == "mul") return math.store(math.product(group));
  typename Math::Sum sum(math);
  auto extreme = group.front();
  for (const auto& each : group) {
    sum.add(each);
    extreme = reduction == "max" ? math.maximum(extreme, each) : math.minimum(extreme, each);
  }
  return math.store(reduction == "add" ? sum.total() : extreme);
}

void scatter_to(const Evaluation& in, const Dims& positions) {
  std::string_view reduction = in.attributes.get<std::string>("reduction");
  if (in[0].dtype == DType::boolean)
    reduction = reduction == "add" ? "max" : reduction == "mul" ? "min" : reduction;
  Dims order(positions.size());
  std::iota(order.begin(), order.end(), 0);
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
  return draw.word("reduction", {"none", "add", "mul", "max", "min"}) == "none";
}

std::vector<TensorType> scattered_type(const Inference& in, const Shape& named) {
  at_place("updates must have the shape that the indices name", [&] { merge(named, in[2].shape); });
  return {{in[0].dtype, in[0].shape}};
}

AttributeSpec reduction_attribute() {
  return {"reduction", AttributeType::string, "none", {"none", "add", "mul", "max", "min"}};
}

}  // namespace

Operator scatter_elements() {
  return {
      .name = "ScatterElements",
      .dtypes = kAllDTypes,
      .operands = {{"x"},
                   {"indices", Operand::Role::index, Operand::Arity::required, kIndexDTypes},
                   {"updates"}},
      .attributes = {{"axis", AttributeType::integer, 0}, reduction_attribute()},
      .draw = [](Draw& draw) { draw.data(draw_element_indices(draw, draw_needs_distinct(draw))); },
      .infer =
          [](const Inference& in) {
            check_element_indices(in);
            return scattered_type(in, in[1].shape);
          },
      .evaluate = [](const Evaluation& in) { scatter_to(in, positions_of_elements(in)); }};
}

Operator scatter_nd() {
  return {
      .name = "ScatterND",
      .dtypes = kAllDTypes,
      .operands = {{"x"},
                   {"indices", Operand::Role::index, Operand::Arity::required, {DType::int64}},
                   {"updates"}},
      .attributes = {reduction_attribute()},
      .draw =
          [](Draw& draw) { draw.data(draw_slice_indices(draw, draw_needs_distinct(draw), false)); },
      .infer = [](const Inference& in) { return scattered_type(in, shape_of_slices(in, 0)); },
      .evaluate = [](const Evaluation& in) { scatter_to(in, positions_of_slices(in, 0)); }};
}

}  // namespace tensorvet::ops
