#pragma once

#include "case/case.hpp"

namespace tensorvet {

// The elements of a result that are known, when only some of a kernel's blocks have run.
struct KnownElements {
  Dims begins;  // Of each stretch of them, in row-major order. They ascend.
  Dims lengths;
  Tensor values;  // One stretch after another.

  TV_FIELDS(begins, lengths, values)
};

// What comes of a call in place of its results, when it has too much work to be run whole.
struct Sample {
  uint64_t blocks = 0;
  uint64_t blocks_run = 0;
  std::vector<KnownElements> results;     // Empty if nothing is known of any.
  std::map<std::string, uint64_t> reach;  // Of a giant input: the end of the last byte touched.

  TV_FIELDS(blocks, blocks_run, results, reach)
};

// An unsigned index that wraps is always within its tensor. All that may show is that the blocks,
// though spread over the grid, stop at a power of two. Says so, unless that could be chance.
std::optional<std::string> describe_wrap(uint64_t reached_bytes, uint64_t size, int64_t width,
                                         uint64_t blocks);

// Throws unless each of its elements is one that the case's results have.
void require_a_sample_of(const Case& the_case, const Sample& sample);

}  // namespace tensorvet
