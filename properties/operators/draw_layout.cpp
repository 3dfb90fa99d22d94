#include "properties/operators/draw_layout.hpp"

#include <algorithm>
#include <numeric>

namespace tensorvet {
namespace {

enum class AxisLayout : uint8_t { dense, stepped, padded, reversed, repeated };

// Gaps stop growing here, so that six stepped axes do not multiply a large tensor by 64.
constexpr int64_t kRoomForGaps = 100'000;

// Unlike the elements that are drawn most, so that reading a gap changes a result.
uint64_t gap_filler(DType dtype) {
  if (dtype == DType::boolean) return 1;
  return is_float(dtype) ? float_format(dtype).encode(-123) : 123;
}

}  // namespace

Tensor draw_layout(Choices& choices, const Tensor& tensor, bool may_repeat,
                   Limits::Layouts allowed) {
  const bool is_contiguous = allowed == Limits::Layouts::contiguous;
  const Dims& dims = tensor.dims();
  Dims innermost_first(dims.size());
  std::iota(innermost_first.rbegin(), innermost_first.rend(), 0);
  // Fast paths are for views without gaps, so those get half of the cases.
  const bool is_dense = !choices.chance("any strides", 50);
  if (dims.size() > 1 && !is_contiguous && choices.chance("transposed", is_dense ? 60 : 30)) {
    for (size_t i = 0; i + 1 < dims.size(); ++i) {
      // The innermost axis always moves.
      const size_t least = i == 0 ? 1 : 0;
      std::swap(innermost_first[i],
                innermost_first[i + least + choices.upto("order", dims.size() - 1 - i - least)]);
    }
  }
  std::vector<AxisLayout> layouts(dims.size());
  for (AxisLayout& layout : layouts) {
    layout = static_cast<AxisLayout>(may_repeat ? choices.weighted("axis layout", {8, 3, 2, 2, 2})
                                                : choices.weighted("axis layout", {8, 3, 2, 2}));
    if (is_contiguous || is_dense ||
        (layout == AxisLayout::reversed && allowed != Limits::Layouts::any))
      layout = AxisLayout::dense;
  }

  Dims strides(dims.size());
  int64_t offset =
      choices.chance("offset", is_dense ? 50 : 25) ? choices.between("offset by", 1, 9) : 0;
  const int64_t lowest = offset;
  int64_t span = 1;
  int64_t gap_factor = 1;
  for (const int64_t axis : innermost_first) {
    const AxisLayout layout = layouts[axis];
    if (layout == AxisLayout::repeated) continue;
    const bool has_room =
        gap_factor * 2 * tensor.size() <= std::max(kRoomForGaps, 2 * tensor.size());
    if (has_room && (layout == AxisLayout::stepped || layout == AxisLayout::padded)) {
      span += layout == AxisLayout::stepped ? span : 1;
      gap_factor *= 2;
    }
    const int64_t extent = std::max<int64_t>(dims[axis], 1);
    strides[axis] = layout == AxisLayout::reversed ? -span : span;
    if (layout == AxisLayout::reversed && tensor.size() > 0) offset += (extent - 1) * span;
    span *= extent;
  }

  const int64_t capacity = lowest + (tensor.size() == 0 ? 0 : span);
  const std::vector<uint64_t> gaps(capacity, gap_filler(tensor.dtype()));
  Tensor view(tensor.dtype(), dims, strides, offset,
              Tensor::from_bits(tensor.dtype(), {capacity}, gaps).storage());
  view.assign(tensor.bits());
  return view;
}

}  // namespace tensorvet
