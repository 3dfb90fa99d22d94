#pragma once

#include "ops/core/term.hpp"

namespace tensorvet {

// The product of two stacks of matrices, added up over the batch axes that `target` lacks. It is
// one sum, since the bound of a sum of sums would not admit a backend that makes it one.
Term product_summed_to(Term a, Term b, const Dims& target);

}  // namespace tensorvet
