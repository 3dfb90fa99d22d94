#pragma once

#include "case/fused_kernel.hpp"
#include "ops/draw/values.hpp"

namespace tensorvet {

// Draws the extents, the scalars, the values and the layouts of one call.
Case draw_fused(Choices& choices, const FusedKernel& kernel, DType dtype);

// Gives an outline contiguous inputs of these values, and its backward pass if the kernel is one.
Case filled_in(Case outline, Choices& choices, const FusedKernel& kernel, Values values);

// A call may be this much work. The reference does about ten million a second.
inline constexpr double kFusedWork = 600'000;

}  // namespace tensorvet
