#pragma once

#include "bounds/reference_tensor.hpp"

namespace tensorvet {

// To a float dtype. If `saturate`, a narrow one gives its largest number in place of an overflow.
Bounded cast_real(Bounded x, DType dtype, bool saturate);

}  // namespace tensorvet
