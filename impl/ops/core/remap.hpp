#pragma once

#include <functional>

#include "bounds/reference_tensor.hpp"

namespace tensorvet {

inline constexpr int64_t kNoSource = -1;

// For an operator that treats each axis alone. `source(axis, i)` is the index on that axis of the
// input for index i of the output, or kNoSource. The result has the input's row-major position for
// each element of the output, or kNoSource if any axis has none.
Dims remap_axes(const Dims& input, const Dims& output,
                const std::function<int64_t(int64_t, int64_t)>& source);

// The elements at these positions. For kNoSource it is `filler`'s one element, or without that
// zero.
Elements take_or_fill(const ReferenceTensor& x, const Dims& positions,
                      const ReferenceTensor* filler = nullptr);

}  // namespace tensorvet
