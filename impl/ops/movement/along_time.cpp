#include "ops/core/axes.hpp"
#include "ops/core/backward.hpp"
#include "ops/draw/draw.hpp"

// The operators that move each sample of a batch along its axis of time by an amount of its own.

namespace tensorvet::ops {
namespace {

// Each sample has one number, which is at most `most`.
Dims amounts_of(const Evaluation& in, size_t input, int64_t most) {
  Dims amounts = in[input].integers();
  for (const int64_t amount : amounts) {
    if (amount < 0 || amount > most)
      fail("{} must lie between 0 and {}, not be {}", in.op->operands[input].name, most, amount);
  }
  return amounts;
}

void draw_reverse_sequence(Draw& draw) {
  const Dims dims = draw.shape(2);
  const int64_t time = draw.choices().chance("batch first", 50) ? 1 : 0;
  draw.data(dims);
  draw.indices(DType::int64, {dims[1 - time]}, dims[time] + 1);
  draw.set("time_axis", time, 0);
  draw.set("batch_axis", 1 - time, 1);
}

std::vector<TensorType> infer_reverse_sequence(const Inference& in) {
  require_min_rank("x", in[0].shape, 2);
  const int64_t batch = in.attributes.integer("batch_axis");
  const int64_t time = in.attributes.integer("time_axis");
  if (std::pair(std::min(batch, time), std::max(batch, time)) != std::pair<int64_t, int64_t>(0, 1))
    fail("batch_axis and time_axis must be 0 and 1 in some order, not {} and {}", batch, time);
  if (in[0].shape.has_rank())
    require_shape("sequence_lens", in[1].shape, Shape({in[0].shape[batch]}));
  return {{in[0].dtype, in[0].shape}};
}

void evaluate_reverse_sequence(const Evaluation& in) {
  const int64_t time = in.attributes.integer("time_axis");
  const Dims& dims = in[0].dims;
  const Dims lengths = amounts_of(in, 1, dims[time]);
  const AroundAxis around(dims, 1);
  Dims positions(element_count(dims));
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    std::array index{i / around.inner / around.extent, i / around.inner % around.extent};
    const int64_t length = lengths[index[1 - time]];
    if (index[time] < length) index[time] = length - 1 - index[time];
    positions[i] = around.position(index[0], index[1], i % around.inner);
  }
  in.output().elements = in[0].take(positions);
  in.output().loosen(in[1].least_certainty());
}

void draw_tensor_scatter(Draw& draw) {
  Dims dims = draw.shape(2);
  const int64_t rank = std::ssize(dims);
  const int64_t axis = 1 + draw.axis(rank - 1);
  const int64_t capacity = dims[axis];
  draw.data(dims);
  dims[axis] = capacity - draw.choices().between("room left", 0, capacity);
  draw.data(dims);
  draw.set("axis", draw.spelled(axis, rank), -2);
  const bool wraps = draw.word("mode", {"linear", "circular"}) == "circular";
  if (draw.gives("write_indices given", 70))
    draw.indices(DType::int64, {dims[0]}, 1 + (wraps ? 2 * capacity : capacity - dims[axis]));
}

std::vector<TensorType> infer_tensor_scatter(const Inference& in) {
  const Shape& cache = in[0].shape;
  if (!cache.has_rank()) return {{in[0].dtype, cache}};
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), cache.rank());
  if (axis == 0)
    fail("axis must not be that of the batch, as {} is", in.attributes.integer("axis"));
  Dims update = cache.extents();
  update[axis] = in.extents(1, "update", cache.rank())[axis];
  if (cache[axis] != Shape::kUnknown) update[axis] = std::min(update[axis], cache[axis]);
  require_shape("update", in[1].shape, Shape(update));
  if (in.has(2)) require_shape("write_indices", in[2].shape, Shape({cache[0]}));
  return {{in[0].dtype, cache}};
}

void evaluate_tensor_scatter(const Evaluation& in) {
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), std::ssize(in[0].dims));
  const AroundAxis cache(in[0].dims, axis);
  const AroundAxis update(in[1].dims, axis);
  const bool wraps = in.attributes.get<std::string>("mode") == "circular";
  const Dims starts = in.has(2)
                          ? amounts_of(in, 2, wraps ? kMaxStride : cache.extent - update.extent)
                          : Dims(in[0].dims[0]);
  in.output().elements = in[0].elements;
  std::visit(
      [&]<class Number>(std::vector<Number>& elements) {
        const std::vector<Number>& updates = in[1].as<Number>();
        for (int64_t i = 0; i < std::ssize(updates); ++i) {
          const int64_t line = i / update.inner / update.extent;
          const int64_t start = starts[line / (cache.outer / std::ssize(starts))];
          const int64_t time = (start + i / update.inner % update.extent) % cache.extent;
          elements[cache.position(line, time, i % update.inner)] = updates[i];
        }
      },
      in.output().elements);
  if (in.has(2)) in.output().loosen(in[2].least_certainty());
}

}  // namespace

Operator reverse_sequence() {
  return {.name = "ReverseSequence",
          .dtypes = kCommonDTypes,
          .operands = {{"x"}, index_operand("sequence_lens", {DType::int64})},
          .attributes = {integer_spec("batch_axis", 1), integer_spec("time_axis", 0)},
          .draw = draw_reverse_sequence,
          .infer = infer_reverse_sequence,
          .evaluate = evaluate_reverse_sequence,
          .gradient = gradient_of_copying,
          .breaches = {breach::attribute("time_axis", 2, "must be 0 and 1"),
                       breach::first_element(1, -7, "must lie between"),
                       breach::longer(1, 0, "sequence_lens must have shape")},
          .moves = Moves::copying};
}

Operator tensor_scatter() {
  return {.name = "TensorScatter",
          .dtypes = kCommonDTypes,
          .operands = {{"past_cache"},
                       {"update"},
                       omissible(index_operand("write_indices", {DType::int64}))},
          .attributes = {integer_spec("axis", -2), word_spec("mode", {"linear", "circular"})},
          .draw = draw_tensor_scatter,
          .infer = infer_tensor_scatter,
          .evaluate = evaluate_tensor_scatter,
          .gradient = gradient_of_copying,
          .breaches = {breach::axis(), breach::longer(1, 0, "update must have shape"),
                       breach::first_element(2, -7, "must lie between")},
          .moves = Moves::copying};
}

}  // namespace tensorvet::ops
