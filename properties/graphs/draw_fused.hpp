#pragma once

#include "case/fused_kernel.hpp"
#include "ops/draw/draw.hpp"

namespace tensorvet {

// Draws the extents, the scalars, the values and the layouts of one call.
Case draw_fused(Choices& choices, const FusedKernel& kernel, DType dtype);

// The same with the extents that the choices name, or the next that the spec allows.
Case draw_large_fused(Choices& choices, const FusedKernel& kernel, DType dtype, Scale scale);

// Gives an outline contiguous inputs, and its backward pass if the kernel is one.
Case filled_in(Case outline, Choices& choices, const FusedKernel& kernel, const DrawStyle& style);

}  // namespace tensorvet
