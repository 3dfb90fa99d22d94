#pragma once

#include "choices/choices.hpp"
#include "ops/core/limits.hpp"

namespace tensorvet {

// A contiguous tensor's elements in a new storage: transposed, stepped, reversed or offset, with
// other values in the gaps. If `may_repeat`, an axis may get stride 0, which changes the elements.
// The simplest choices leave the tensor contiguous.
Tensor draw_layout(Choices& choices, const Tensor& tensor, bool may_repeat,
                   Limits::Layouts allowed = Limits::Layouts::any);

}  // namespace tensorvet
