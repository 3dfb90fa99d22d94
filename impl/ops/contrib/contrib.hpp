#pragma once

#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

// ONNX Runtime's own operators, in the forms that its optimisers and quantizers write.

namespace tensorvet {

inline constexpr DTypeSet kContribFloats{DType::float32, DType::float16, DType::bfloat16};

inline Operator contrib_operator(Operator op, Formula body) {
  op.domain = kContribDomain;
  return composed(std::move(op), body);
}

// [batch, tokens, hidden], none of them 0.
inline Dims draw_tokens(Draw& draw) {
  Dims dims = draw.shape(3, 3);
  for (int64_t& extent : dims) extent = std::max<int64_t>(extent, 1);
  return dims;
}

inline Term plus_if_given(Term x, Term bias) { return bias ? x + bias : x; }

}  // namespace tensorvet
