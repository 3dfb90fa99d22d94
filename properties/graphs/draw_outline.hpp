#pragma once

#include "case/fused_kernel.hpp"
#include "choices/choices.hpp"

// The extents and scalars of a fused call, whose inputs have no values yet.

namespace tensorvet {

// A call of the usual scale may be this much work.
inline constexpr double kFusedWork = 600'000;

Case draw_outline(Choices& choices, const FusedKernel& kernel, DType dtype, double work);

// Asks for each extent in the spec's order, and then for each leading axis. An extent takes the
// least of its values that is so large.
Case draw_large_outline(Choices& choices, const FusedKernel& kernel, DType dtype);

}  // namespace tensorvet
