#pragma once

#include "ops/core/operator.hpp"
#include "ops/draw/draw.hpp"

// The two ways in which an index tensor names elements, each shared by a gather and a scatter. The
// data is input 0, and the indices are input 1.

namespace tensorvet {

// "Elements": each index replaces its own position on one axis. Adds both inputs and the axis, and
// gives the shape of what they name. If `distinct`, no element is named twice.
Dims draw_element_indices(Draw& draw, bool distinct);
void check_element_indices(const Inference& in);
Dims positions_of_elements(const Evaluation& in);

// "ND": the last axis of the indices holds the leading coordinates of a slice, after the batch's.
Dims draw_slice_indices(Draw& draw, bool distinct, bool batched);
Shape shape_of_slices(const Inference& in, int64_t batch_dims);
Dims positions_of_slices(const Evaluation& in, int64_t batch_dims);
int64_t opset_of_slice_indices(const Inference& in);

}  // namespace tensorvet
