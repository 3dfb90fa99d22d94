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

// A row of `width` for each length: so many ones, and then zeros.
inline Dims mask_of_lengths(const Dims& lengths, int64_t width) {
  Dims mask;
  for (const int64_t length : lengths) {
    mask.resize(mask.size() + length, 1);
    mask.resize(mask.size() + width - length, 0);
  }
  return mask;
}

inline Term plus_if_given(Term x, Term bias) { return bias ? x + bias : x; }

}  // namespace tensorvet
