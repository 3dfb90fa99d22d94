#pragma once

#include "choices/choices.hpp"
#include "ir/graph.hpp"

namespace tensorvet {

inline constexpr Prompt kDTypeQuestion{"dtype", About::type};
inline constexpr Prompt kRankQuestion{"rank", About::count};
inline constexpr Prompt kExtentQuestion{"extent", About::size};
inline constexpr Prompt kFillQuestion{"fill", About::contents};

// A fill that counts starts again after this many. It is prime, so rows of a long tensor differ.
inline constexpr int64_t kCountingPeriod = 101;

// Bit patterns for `count` elements: one pattern over all of them, then a few edge values planted.
// The simplest choices count up from `first`, so that a shrunk case is easy to read and no two
// elements can be confused.
std::vector<uint64_t> draw_values(Choices& choices, DType dtype, int64_t count, int64_t first = 1,
                                  Values range = Values::any);

// One of the values that `draw_values` plants.
uint64_t draw_edge(Choices& choices, DType dtype);

// One of `dtypes`, which must not be empty.
DType draw_dtype(Choices& choices, Prompt question, DTypeSet dtypes);

}  // namespace tensorvet
