#include "ops/indexing/indexing.hpp"

#include <algorithm>
#include <utility>

#include "ops/core/axes.hpp"
#include "ops/draw/values.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kOpsetOfNarrowIndices = 29;

// Moves each position that has been taken to the next free one. There must be room for all.
void make_distinct(std::span<int64_t> positions, int64_t extent) {
  Dims next_free = counting(extent);
  for (int64_t& position : positions) {
    int64_t at = normalize_index(position, extent);
    while (next_free[at] != at) at = next_free[at] = next_free[next_free[at]];
    next_free[at] = (at + 1) % extent;
    position = position < 0 ? at - extent : at;
  }
}

}  // namespace

Dims draw_element_indices(Draw& draw, bool distinct) {
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  const int64_t axis = draw.axis(rank);
  draw.data(dims);
  draw.set("axis", draw.spelled(axis, rank), 0);
  Dims index_dims = dims;
  for (int64_t& extent : index_dims) {
    if (draw.choices().chance("fewer indices", 25))
      extent -= draw.choices().between("fewer by", 0, extent);
  }
  if (draw.choices().chance("more indices", 40)) index_dims[axis] = draw.extent();
  if (distinct || dims[axis] == 0) index_dims[axis] = std::min(index_dims[axis], dims[axis]);

  Dims indices = draw.positions(element_count(index_dims), dims[axis]);
  if (distinct) {
    AroundAxis(index_dims, axis).for_each_line([&](const Dims& line) {
      Dims along;
      for (const int64_t at : line) along.push_back(indices[at]);
      make_distinct(along, dims[axis]);
      for (size_t i = 0; i < line.size(); ++i) indices[line[i]] = along[i];
    });
  }
  draw.integers(draw_dtype(draw.choices(), "index dtype", kIndexDTypes), index_dims, indices);
  return index_dims;
}

void check_element_indices(const Inference& in) {
  const Shape& data = in[0].shape;
  const Shape& indices = in[1].shape;
  if (!data.has_rank()) return;
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), data.rank());
  if (!indices.has_rank()) return;
  if (indices.rank() != data.rank())
    fail("indices must have the rank of {}, not shape {}", to_string(data), to_string(indices));
  for (int64_t other = 0; other < data.rank(); ++other) {
    if (other == axis || data[other] == Shape::kUnknown || indices[other] <= data[other]) continue;
    fail("indices must be no longer than {} on axis {}, not {}", data[other], other,
         indices[other]);
  }
}

Dims positions_of_elements(const Evaluation& in) {
  const Dims& dims = in[0].dims;
  const int64_t axis = normalize_axis(in.attributes.integer("axis"), std::ssize(dims));
  Dims strides = row_major_strides(dims);
  const int64_t stride = std::exchange(strides[axis], 0);
  Dims positions = strided_offsets(in[1].dims, strides);
  const Dims indices = in[1].integers();
  for (size_t i = 0; i < positions.size(); ++i)
    positions[i] += normalize_index(indices[i], dims[axis]) * stride;
  return positions;
}

Dims draw_slice_indices(Draw& draw, bool distinct, bool batched) {
  Choices& choices = draw.choices();
  const Dims dims = draw.shape(1);
  const int64_t rank = std::ssize(dims);
  draw.data(dims);
  const int64_t batch =
      batched && choices.chance("batched", 35) ? choices.between("batch_dims", 0, rank - 1) : 0;
  if (batched) draw.set("batch_dims", batch, 0);
  const int64_t depth = choices.between("coordinates", 1, rank - batch);
  const Dims indexed(dims.begin() + batch, dims.begin() + batch + depth);
  const int64_t slices = element_count(indexed);

  Dims outer = draw.shape(0, 2);
  if (element_count(outer) > slices && (distinct || slices == 0)) outer = {slices};
  outer.insert(outer.begin(), dims.begin(), dims.begin() + batch);
  Dims chosen = draw.positions(element_count(outer), slices);
  if (distinct && slices > 0) make_distinct(chosen, slices);
  Dims indices;
  for (const int64_t slice : chosen) {
    const Dims coordinates = unravel(normalize_index(slice, slices), indexed);
    for (int64_t i = 0; i < depth; ++i)
      indices.push_back(coordinates[i] - (slice < 0 && (slice + i) % 3 != 0 ? indexed[i] : 0));
  }
  Dims index_dims = outer;
  index_dims.push_back(depth);
  const bool is_narrow = draw.takes_form("int32 indices", kOpsetOfNarrowIndices);
  draw.integers(is_narrow ? DType::int32 : DType::int64, index_dims, indices);
  outer.insert(outer.end(), dims.begin() + batch + depth, dims.end());
  return outer;
}

Shape shape_of_slices(const Inference& in, int64_t batch_dims) {
  const Shape& data = in[0].shape;
  const Shape& indices = in[1].shape;
  if (!data.has_rank() || !indices.has_rank()) return Shape::unknown_rank();
  if (batch_dims < 0 || batch_dims >= std::min(data.rank(), indices.rank())) {
    fail("x and indices must each have more axes than the {} of the batch, not shapes {} and {}",
         batch_dims, to_string(data), to_string(indices));
  }
  Dims extents = indices.extents();
  const int64_t depth = extents.back();
  extents.pop_back();
  if (depth == Shape::kUnknown) return Shape::unknown_rank();
  if (depth < 1 || depth > data.rank() - batch_dims) {
    fail("the last extent of indices must be 1 to {}, not {}", data.rank() - batch_dims, depth);
  }
  for (int64_t axis = 0; axis < batch_dims; ++axis) {
    if (!merge_extents(data[axis], extents[axis]))
      fail("batch axis {} must agree, not be {} and {}", axis, data[axis], extents[axis]);
  }
  extents.insert(extents.end(), data.extents().begin() + batch_dims + depth, data.extents().end());
  return Shape(extents);
}

int64_t opset_of_slice_indices(const Inference& in) {
  return in[1].dtype == DType::int32 ? kOpsetOfNarrowIndices : 0;
}

Dims positions_of_slices(const Evaluation& in, int64_t batch_dims) {
  const Dims& dims = in[0].dims;
  const Dims indices = in[1].integers();
  const int64_t depth = in[1].dims.back();
  const int64_t count = std::ssize(indices) / depth;
  const int64_t width = count == 0 ? 0 : element_count(std::span(dims).subspan(batch_dims + depth));
  Dims positions;
  for (int64_t slice = 0; slice < count; ++slice) {
    // Unsigned, since only an empty tensor's coordinates can overflow, and they lead nowhere.
    uint64_t start = slice / (count / element_count(std::span(dims).first(batch_dims)));
    for (int64_t i = 0; i < depth; ++i) {
      start = start * dims[batch_dims + i] +
              normalize_index(indices[slice * depth + i], dims[batch_dims + i]);
    }
    for (int64_t i = 0; i < width; ++i)
      positions.push_back(static_cast<int64_t>(start * width + i));
  }
  return positions;
}

}  // namespace tensorvet
