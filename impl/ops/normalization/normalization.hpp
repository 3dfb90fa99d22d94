#pragma once

#include "ops/core/backward.hpp"
#include "ops/draw/draw.hpp"

// What the five normalisations share.

namespace tensorvet {

inline AttributeSpec epsilon_spec() { return real_spec("epsilon", 1e-5F); }
inline void draw_epsilon(Draw& draw) { draw.real("epsilon", {1e-6, 1e-3, 0.5}); }

// Adds a scale, a bias or a mean. The edges that matter are those of x, and one extreme number here
// leaves a whole channel undetermined.
inline void draw_parameter(Draw& draw, DType dtype, const Dims& dims) {
  draw.tensor(dtype, dims,
              draw.choices().chance("any parameter", 15) ? Values::any : Values::moderate);
}

struct NormalizedTerms {
  Term normalized;
  Term gradient;  // Of x.
};

// Over these axes of x. `head` is the gradient of the normalised x.
NormalizedTerms through_normalization(Backward& g, Term x, Term head, const Dims& axes,
                                      bool centred);

}  // namespace tensorvet
