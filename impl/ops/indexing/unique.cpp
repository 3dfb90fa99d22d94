#include <algorithm>
#include <cmath>
#include <map>

#include "ops/core/axes.hpp"
#include "ops/core/operator.hpp"
#include "ops/core/remap.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet::ops {
namespace {

// The slices along the axis, or without one the elements, in groups of equal ones.
struct UniqueSlices {
  UniqueSlices(const ReferenceTensor& x, const Attributes& attributes, Reading reading)
      : dims(attributes.has("axis") ? x.dims : Dims{element_count(x.dims)}),
        axis(attributes.has("axis") ? normalize_axis(attributes.integer("axis"), std::ssize(dims))
                                    : 0) {
    std::visit([&](const auto& elements) { group(elements, reading.pick({true, false})); },
               x.elements);
    if (!attributes.flag("sorted")) std::ranges::sort(groups);
  }

  // NaNs come last. ONNX does not say whether they are equal.
  template <class Number>
  void group(const std::vector<Number>& elements, bool nans_are_equal) {
    using Key = std::vector<std::pair<int64_t, decltype(Number::value)>>;
    std::vector<Key> keys(dims[axis]);
    AroundAxis(dims, axis).for_each_line([&](const Dims& line) {
      for (int64_t i = 0; i < std::ssize(line); ++i) {
        const auto value = elements[line[i]].value;
        keys[i].push_back(std::isnan(value)
                              ? typename Key::value_type(nans_are_equal ? 1 : 1 + i, 0)
                              : typename Key::value_type(0, value));
      }
    });
    std::map<Key, Dims> members;
    for (int64_t i = 0; i < dims[axis]; ++i) members[std::move(keys[i])].push_back(i);
    for (auto& [key, positions] : members) groups.push_back(std::move(positions));
  }

  Dims result_dims() const {
    Dims result = dims;
    result[axis] = std::ssize(groups);
    return result;
  }

  Dims dims;
  int64_t axis;
  std::vector<Dims> groups;
};

void draw_unique(Draw& draw) {
  const Dims dims = draw.shape(1);
  draw.data(dims);
  if (draw.choices().chance("axis given", 50))
    draw.set("axis", draw.spelled(draw.axis(std::ssize(dims)), std::ssize(dims)));
  draw.flag("sorted", true);
  draw.outputs = draw.choices().between("outputs", 1, 4);
}

std::vector<TensorType> infer_unique(const Inference& in) {
  const TensorType list{DType::int64, Shape::of_rank(1)};
  if (!in[0].contents) return {{in[0].dtype, Shape::unknown_rank()}, list, list, list};
  const UniqueSlices slices(*in[0].contents, in.attributes, {});
  const TensorType each{DType::int64, Shape({std::ssize(slices.groups)})};
  return {{in[0].dtype, Shape(slices.result_dims())},
          each,
          {DType::int64, Shape({slices.dims[slices.axis]})},
          each};
}

void evaluate_unique(const Evaluation& in) {
  const UniqueSlices slices(in[0], in.attributes, in.reading());
  std::vector<Signed> firsts;
  std::vector<Signed> inverse(slices.dims[slices.axis]);
  std::vector<Signed> counts;
  for (const Dims& group : slices.groups) {
    for (const int64_t member : group) inverse[member] = {std::ssize(firsts)};
    firsts.push_back({group.front()});
    counts.push_back({std::ssize(group)});
  }
  ReferenceTensor& y = in.output();
  y.dims = slices.result_dims();
  y.elements = in[0].take(remap_axes(slices.dims, y.dims, [&](int64_t axis, int64_t i) {
    return axis == slices.axis ? firsts[i].value : i;
  }));
  // Either zero may stand for both.
  if (auto* reals = std::get_if<std::vector<Bounded>>(&y.elements)) {
    for (Bounded& x : *reals) x.sign_of_zero = Certainty::undetermined;
  }
  in.outputs[1] = {DType::int64, {std::ssize(firsts)}, firsts};
  in.outputs[2].elements = std::move(inverse);
  in.outputs[3] = {DType::int64, {std::ssize(counts)}, counts};
  const bool is_open = is_float(y.dtype) && std::ranges::any_of(in.loaded(0), [](const Bounded& x) {
                         return std::isnan(x.value) || x.radius > 0;
                       });
  for (ReferenceTensor& output : in.outputs) {
    output.loosen(is_open ? Certainty::undetermined : in[0].least_certainty());
    if (is_open) output.shape_certainty = Certainty::conventional;
  }
}

}  // namespace

Operator unique() {
  return {.name = "Unique",
          .dtypes = kCommonDTypes,
          .operands = {{.name = "x", .is_measured = true}},
          .attributes = {integer_spec("axis"), flag_spec("sorted", true)},
          .draw = draw_unique,
          .infer = infer_unique,
          .evaluate = evaluate_unique,
          .has_optional_outputs = true,
          .breaches = {breach::axis()},
          .selects_by_value = true,
          .cost_of_an_element = 10};
}

}  // namespace tensorvet::ops
