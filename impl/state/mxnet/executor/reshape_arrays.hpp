#pragma once

#include "state/mxnet/executor/bound_graph.hpp"

namespace tensorvet {

// The variables' shapes after a reshape. What `given` leaves open stays as it is in `before`.
std::vector<Dims> reshaped_dims(const SymbolGraph& graph, const std::vector<Dims>& before,
                                const NamedShapes& given);

// The arrays of the reshaped executor: views of the old ones, or new ones where those will not do.
std::vector<BoundArray> reshape_arrays(const BoundGraph& bound, const NamedShapes& given,
                                       bool partial_shaping, bool allow_up_sizing);

}  // namespace tensorvet
