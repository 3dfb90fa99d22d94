#pragma once

#include "ops/core/body.hpp"
#include "ops/draw/draw.hpp"

// What the quantized products share.

namespace tensorvet {

inline constexpr DTypeSet kBytes{DType::uint8, DType::int8};

// A scale or a zero point of one side of a matrix product, as it broadcasts against that side. A
// vector has one for each row on the left, and for each column on the right.
Term per_row_or_column(Term parameter, bool is_left);

// In this float dtype. The zero point may be omitted.
Term less_zero_point(Term x, Term zero_point, DType dtype);

// The shapes of a matrix product's operands.
std::pair<Dims, Dims> draw_matrix_shapes(Draw& draw);

// Quantizers fill the whole range, where a runtime's narrow sums would saturate.
void draw_quantized(Draw& draw, DType dtype, const Dims& dims);
void draw_scale(Draw& draw, DType dtype, const Dims& dims);

// None, or one axis of `count`.
Dims draw_granularity(Draw& draw, int64_t count);

// The scale and the zero point that DynamicQuantizeLinear finds, both as reals.
std::pair<Term, Term> dynamic_range_of(Term x);

}  // namespace tensorvet
