#pragma once

#include "ir/attributes.hpp"

namespace tensorvet::ops {

// The tensor that Constant's one attribute stands for.
Tensor constant_of(const Attributes& attributes);

}  // namespace tensorvet::ops
