#pragma once

#include "base/choices.hpp"
#include "tensor/tensor.hpp"

namespace tensorvet {

// From the widest range to the narrowest.
enum class Values : uint8_t {
  any,
  moderate,  // Finite, and zero or between 1/8 and about 100.
  small,     // Floats of at most 4, so that products of them can be exponentiated.
};

// Bit patterns for `count` elements: one pattern over all of them, then a few edge values planted.
// The simplest choices count up from `first`, so that a shrunk case is easy to read and no two
// elements can be confused.
std::vector<uint64_t> draw_values(Choices& choices, DType dtype, int64_t count, int64_t first = 1,
                                  Values range = Values::any);

// One of the values that `draw_values` plants.
uint64_t draw_edge(Choices& choices, DType dtype);

// One of `dtypes`, which must not be empty.
DType draw_dtype(Choices& choices, std::string_view question, DTypeSet dtypes);

}  // namespace tensorvet
