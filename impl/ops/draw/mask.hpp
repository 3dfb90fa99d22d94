#pragma once

#include "choices/choices.hpp"
#include "tensor/tensor.hpp"

namespace tensorvet {

// Masks part of each line along the axis, as attention and padding do: a float becomes -inf there.
// A bool becomes false there, and true elsewhere.
void draw_mask_over(Choices& choices, const Tensor& tensor, int64_t axis);

}  // namespace tensorvet
