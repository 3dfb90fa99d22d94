#include "ops/draw/mask.hpp"

#include <algorithm>
#include <cmath>

#include "ops/core/axes.hpp"

namespace tensorvet {
namespace {

enum class MaskPattern : uint8_t { left_padding, right_padding, causal, window, tiles };

// Kernels work through a line in tiles, so what matters is which of those keep nothing.
struct MaskShape {
  MaskShape(Choices& choices, int64_t its_extent)
      : extent(its_extent),
        pattern(static_cast<MaskPattern>(choices.weighted("mask pattern", {5, 3, 2, 2, 2}))) {
    const bool keeps_few = !choices.chance("a long stretch is kept", 40);
    kept = choices.between("kept", 1, keeps_few ? std::min<int64_t>(extent - 1, 4) : extent - 1);
    is_ragged = choices.chance("ragged", 30);
    while (2 * tile < extent && choices.chance("a wider tile", 75)) tile *= 2;
    masked_tile = choices.between("masked tile", 0, 2);
  }

  bool keeps(int64_t line, int64_t i) const {
    const int64_t length = is_ragged ? 1 + (kept - 1 + 5 * line) % extent : kept;
    const int64_t diagonal = (kept - 1 + line) % extent;
    switch (pattern) {
      case MaskPattern::left_padding: return i >= extent - length;
      case MaskPattern::right_padding: return i < length;
      case MaskPattern::causal: return i <= line % extent;
      case MaskPattern::window: return i <= diagonal && diagonal - i < tile;
      case MaskPattern::tiles: break;
    }
    return i / tile % 3 != masked_tile;
  }

  int64_t extent;
  MaskPattern pattern;
  int64_t kept;
  bool is_ragged;
  int64_t tile = 1;
  int64_t masked_tile;
};

}  // namespace

void draw_mask_over(Choices& choices, const Tensor& tensor, int64_t axis) {
  if (tensor.size() == 0 || tensor.dims()[axis] < 2) return;
  const MaskShape mask(choices, tensor.dims()[axis]);
  const bool is_bool = tensor.dtype() == DType::boolean;
  const uint64_t masked = is_bool ? 0 : float_format(tensor.dtype()).encode(-HUGE_VAL);
  std::vector<uint64_t> bits = tensor.bits();
  int64_t number = 0;
  AroundAxis(tensor.dims(), axis).for_each_line([&](const Dims& line) {
    for (int64_t i = 0; i < mask.extent; ++i) {
      uint64_t& element = bits[line[i]];
      element = !mask.keeps(number, i) ? masked : is_bool ? 1 : element;
    }
    ++number;
  });
  tensor.assign(bits);
}

}  // namespace tensorvet
