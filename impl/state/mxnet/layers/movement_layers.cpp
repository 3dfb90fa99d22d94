#include <algorithm>

#include "base/checked.hpp"
#include "ops/core/registry.hpp"
#include "state/mxnet/layers/families.hpp"

namespace tensorvet {
namespace {

Layer transpose_layer(Parameters& p) {
  const auto order = [axes = p.tuple("axes")](int64_t rank) {
    if (!axes.empty() && std::ssize(axes) != rank)
      fail("axes {} do not suit rank {}", bracketed(axes), rank);
    const Dims all = counting(rank);
    return axes.empty() ? Dims(all.rbegin(), all.rend()) : normalize_axes(axes, rank);
  };
  return {.shapes =
              [=](ShapeFacts& facts) {
                const Shape& ranked =
                    facts.inputs[0].has_rank() ? facts.inputs[0] : facts.outputs[0];
                if (!ranked.has_rank()) return;
                const Dims perm = order(ranked.rank());
                facts.learn_output(Shape::of_rank(std::ssize(perm)));
                Dims x(perm.size());
                Dims y(perm.size());
                for (size_t i = 0; i < perm.size(); ++i) {
                  y[i] = extent_of(facts.inputs[0], perm[i]);
                  x[perm[i]] = facts.outputs[0].extents()[i];
                }
                facts.learn_output(Shape(y));
                facts.learn_input(0, Shape(x));
              },
          .forward =
              [=](Lowering& node) { node.set_output(node[0].transposed(order(node[0].rank()))); }};
}

void infer_concat_layer(ShapeFacts& facts, int64_t dim) {
  if (!alike_except(facts, dim)) return;
  int64_t sum = 0;
  std::vector<size_t> open;
  for (size_t i = 0; i < facts.inputs.size(); ++i) {
    const int64_t extent = extent_of(facts.inputs[i], dim);
    if (extent == Shape::kUnknown) open.push_back(i);
    sum = checked_add(sum, std::max<int64_t>(extent, 0), "an extent");
  }
  const Shape y = facts.outputs[0];
  const int64_t total = extent_of(y, dim);
  if (open.empty() || (total != Shape::kUnknown && total < sum)) {
    facts.learn_output(with_extent(y, dim, sum));
  } else if (open.size() == 1 && total != Shape::kUnknown) {
    facts.learn_input(open.front(), with_extent(y, dim, total - sum));
  }
}

Layer concat_layer(Parameters& p) {
  const int64_t dim = p.integer("dim", 1);
  return {.inputs = numbered_names("arg", p.count("num_args", {}, kMaxLayerPorts)),
          .shapes = [=](ShapeFacts& facts) { infer_concat_layer(facts, dim); },
          .forward =
              [=](Lowering& node) {
                node.set_output(
                    node.terms.call("Concat", node.inputs_from(0), {{"axis", dim}}).front());
              }};
}

void infer_split_layer(ShapeFacts& facts, int64_t axis, bool squeezes) {
  const int64_t parts = std::ssize(facts.outputs);
  for (const Shape& other : facts.outputs) facts.learn_output(other);
  if (const Shape& x = facts.inputs[0]; x.has_rank()) {
    const int64_t whole = extent_of(x, axis);
    if (whole != Shape::kUnknown && whole % parts != 0)
      fail("the extent {} does not divide into {} outputs", whole, parts);
    Dims y = with_extent(x, axis, whole == Shape::kUnknown ? whole : whole / parts).extents();
    if (squeezes) y.erase(y.begin() + normalize_axis(axis, x.rank()));
    facts.learn_output(Shape(y));
  }
  if (!facts.outputs[0].has_rank()) return;
  Dims x = facts.outputs[0].extents();
  if (squeezes) x.insert(x.begin() + normalize_axis(axis, std::ssize(x) + 1), 1);
  int64_t& whole = x[normalize_axis(axis, std::ssize(x))];
  whole = product_of(Dims{whole, parts});
  facts.learn_input(0, Shape(x));
  for (size_t i = 1; i < facts.outputs.size(); ++i) facts.learn_output(facts.outputs[0], i);
}

Layer split_layer(Parameters& p) {
  const int64_t parts = p.count("num_outputs", {}, kMaxLayerPorts);
  const int64_t axis = p.integer("axis", 1);
  return {.outputs = numbered_names("output", parts),
          .shapes = [=, squeezes = p.flag("squeeze_axis", false)](
                        ShapeFacts& facts) { infer_split_layer(facts, axis, squeezes); },
          .forward =
              [=](Lowering& node) {
                const Dims lengths(parts, around_axis(node[0].dims(), axis)[1] / parts);
                const std::vector<Term> pieces =
                    node.terms.call("Split", {node[0], node.terms.list(lengths)}, {{"axis", axis}});
                for (size_t i = 0; i < pieces.size(); ++i) node.set_output(pieces[i], i);
              }};
}

// Each bound is Python's, and so ONNX's.
Layer slice_layer(Parameters& p) {
  const Parameters::Slots begins = p.slots("begin");
  const Parameters::Slots ends = p.slots("end");
  Parameters::Slots steps = p.slots("step");
  if (steps.empty()) steps.resize(begins.size());
  if (begins.empty() || ends.size() != begins.size() || steps.size() != begins.size())
    fail("begin, end and step must have one length, above 0");
  std::vector<Dims> lists{{}, {}, counting(std::ssize(begins)), {}};
  for (size_t i = 0; i < begins.size(); ++i) {
    const int64_t step = lists[3].emplace_back(steps[i].value_or(1));
    lists[0].push_back(begins[i].value_or(step < 0 ? -1 : 0));
    lists[1].push_back(ends[i].value_or(step < 0 ? INT64_MIN : INT64_MAX));
  }
  return {.shapes =
              [=](ShapeFacts& facts) {
                InputTypes types{TensorType{DType::float32, facts.inputs[0]}};
                for (const Dims& list : lists)
                  types.emplace_back(TensorType{DType::int64, Shape({std::ssize(list)}), list});
                facts.learn_output(infer(operator_named("Slice"), types, {}).front().shape);
              },
          .forward =
              [=](Lowering& node) {
                std::vector<Term> bounds(lists.size());
                for (size_t i = 0; i < lists.size(); ++i) bounds[i] = node.terms.list(lists[i]);
                node.set_output(node[0].then("Slice", bounds));
              }};
}

Layer slice_axis_layer(Parameters& p) {
  const int64_t axis = p.integer("axis");
  const auto bounds = [begin = p.integer("begin"),
                       end = p.optional_integer("end")](int64_t extent) {
    const auto from_front = [&](int64_t index) { return index < 0 ? index + extent : index; };
    const std::pair range(from_front(begin), from_front(end.value_or(extent)));
    if (range.first < 0 || range.first > range.second || range.second > extent)
      fail("{} to {} is no part of the extent {}", begin, end.value_or(extent), extent);
    return range;
  };
  return {.shapes =
              [=](ShapeFacts& facts) {
                alike_except(facts, axis);
                const int64_t extent = extent_of(facts.inputs[0], axis);
                if (extent == Shape::kUnknown) return;
                const auto [begin, end] = bounds(extent);
                facts.learn_output(with_extent(facts.inputs[0], axis, end - begin));
              },
          .forward =
              [=](Lowering& node) {
                const auto [begin, end] = bounds(around_axis(node[0].dims(), axis)[1]);
                node.set_output(node[0].slice(axis, begin, end));
              }};
}

void infer_slice_like(ShapeFacts& facts, const Dims& axes) {
  const Shape& x = facts.inputs[0];
  const Shape& model = facts.inputs[1];
  if (!x.has_rank() || !model.has_rank()) return;
  if (axes.empty()) require_shape("shape_like", model, Shape::of_rank(x.rank()));
  Dims y = x.extents();
  for (const int64_t axis : axes.empty() ? counting(x.rank()) : normalize_axes(axes, x.rank())) {
    y[axis] = extent_of(model, axis);
    if (x[axis] != Shape::kUnknown && y[axis] > x[axis])
      fail("shape_like {} exceeds data {} on axis {}", to_string(model), to_string(x), axis);
  }
  facts.learn_output(Shape(y));
}

Layer slice_like_layer(Parameters& p) {
  return {.inputs = {"data", "shape_like"},
          .shapes = [axes = p.tuple("axes")](ShapeFacts& facts) { infer_slice_like(facts, axes); },
          .dtypes = &DTypeFacts::keep,
          .forward =
              [](Lowering& node) {
                const Dims& ends = node.output_dims();
                node.set_output(node[0].then(
                    "Slice", {node.terms.list(Dims(ends.size())), node.terms.list(ends)}));
              }};
}

Dims with_leading_ones(Dims dims, size_t rank) {
  if (dims.size() < rank) dims.insert(dims.begin(), rank - dims.size(), 1);
  return dims;
}

Layer tile_layer(Parameters& p) {
  const Dims reps = p.tuple("reps");
  if (std::ranges::any_of(reps, [](int64_t times) { return times < 0; }))
    fail("attribute reps must not be negative, as {} is", bracketed(reps));
  return {.shapes =
              [=](ShapeFacts& facts) {
                if (!facts.inputs[0].has_rank()) return;
                Dims y = with_leading_ones(facts.inputs[0].extents(), reps.size());
                const Dims times = with_leading_ones(reps, y.size());
                for (size_t i = 0; i < y.size(); ++i) y[i] = product_of(Dims{y[i], times[i]});
                facts.learn_output(Shape(y));
              },
          .forward =
              [=](Lowering& node) {
                const Dims x = with_leading_ones(node[0].dims(), reps.size());
                node.set_output(node[0].reshaped(x).then(
                    "Tile", {node.terms.list(with_leading_ones(reps, x.size()))}));
              }};
}

// With no axis, it repeats the elements of the flattened input.
Layer repeat_layer(Parameters& p) {
  const int64_t repeats = p.count("repeats");
  const std::optional<int64_t> axis = p.optional_integer("axis");
  return {
      .shapes =
          [=](ShapeFacts& facts) {
            if (axis) alike_except(facts, *axis);
            const Shape x =
                axis ? facts.inputs[0]
                     : Shape({facts.inputs[0].element_count().value_or(Shape::kUnknown)});
            const int64_t along = axis.value_or(0);
            facts.learn_output(
                with_extent(x, along, product_of(Dims{extent_of(x, along), repeats})));
          },
      .forward =
          [=](Lowering& node) {
            const Dims x = axis ? around_axis(node[0].dims(), *axis) : Dims{1, node[0].size(), 1};
            node.set_output(
                node[0].reshaped({x[0] * x[1], 1, x[2]}).expanded({x[0] * x[1], repeats, x[2]}));
          }};
}

// A 0 keeps the input's extent, whichever the shape mode.
Layer broadcast_to_layer(Parameters& p) {
  const Dims target = p.tuple("shape");
  if (std::ranges::any_of(target, [](int64_t extent) { return extent < 0; }))
    fail("attribute shape must not be negative, as {} is", bracketed(target));
  return {.shapes =
              [=](ShapeFacts& facts) {
                facts.learn_input(0, Shape::of_rank(std::ssize(target)));
                Dims y = facts.inputs[0].extents();
                for (size_t i = 0; i < y.size(); ++i) {
                  if (target[i] == 0) continue;
                  if (y[i] != 1 && !merge_extents(y[i], target[i]))
                    fail("{} does not broadcast to {}", to_string(facts.inputs[0]),
                         bracketed(target));
                  y[i] = target[i];
                }
                facts.learn_output(Shape(y));
              },
          .forward = [](Lowering& node) { node.set_output(node[0].expanded(node.output_dims())); }};
}

}  // namespace

std::vector<LayerKind> movement_layers() {
  return {{"transpose", transpose_layer},
          {"Concat concat", concat_layer},
          {"SliceChannel split", split_layer},
          {"slice crop", slice_layer},
          {"slice_axis", slice_axis_layer},
          {"slice_like", slice_like_layer},
          {"tile", tile_layer},
          {"repeat", repeat_layer},
          {"broadcast_to", broadcast_to_layer}};
}

}  // namespace tensorvet
