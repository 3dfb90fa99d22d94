#pragma once

#include "case/case.hpp"
#include "choices/choices.hpp"
#include "tensor/sparse.hpp"

namespace tensorvet {

// Adds a Sparse step whose output is `name`, and its parts as inputs. It may store nothing,
// everything or zeros, and may never have been filled. The shape must suit the type.
void draw_sparse(Choices& choices, Case& the_case, const std::string& name, StorageType type,
                 DType dtype, const Dims& dims);

}  // namespace tensorvet
