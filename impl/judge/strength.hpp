#pragma once

#include <map>
#include <string>

#include "base/fields.hpp"
#include "tensor/shape.hpp"

namespace tensorvet {

struct Case;
struct Verdict;

// How near one case's float results came to their bounds.
struct Margin {
  double radii = 0;  // Summed over the finite elements that were judged, as is the next.
  double magnitudes = 0;
  double largest_share = 0;  // Of an element's radius, that its error took.

  Margin& operator+=(const Margin& other);
};

// How much the passes of one subject prove.
struct Strength {
  Dims largest_input;
  int64_t longest_axis = 0;
  double largest_share = 0;
  uint64_t sampled = 0;                          // Cases of which only a sample was judged.
  std::map<std::string, uint64_t> undetermined;  // Cases, by the reason.
  // Large cases that it was not held to, by their largest input.
  std::map<std::string, uint64_t> too_slow;

  // By dtype, and then by the power of two just above a case's radii over its magnitudes.
  std::map<std::string, std::map<int64_t, uint64_t>> widths;

  uint64_t without_reference = 0;  // Cases of which no result was judged, only the accesses.

  // Cases of which only some blocks ran, and their blocks together.
  uint64_t partly_run = 0;
  uint64_t blocks = 0;
  uint64_t blocks_run = 0;

  void count(const Case& the_case, const Verdict& verdict);
  Strength& operator+=(const Strength& other);

  // The median of each dtype's. Zero where most results were exact.
  std::map<std::string, double> typical_widths() const;

  // "inputs up to [4, 4097], axes up to 65,537; ..." Empty if it has nothing to tell.
  std::string text() const;

  TV_FIELDS(largest_input, longest_axis, largest_share, sampled, undetermined, too_slow, widths,
            without_reference, partly_run, blocks, blocks_run)
};

}  // namespace tensorvet
