#pragma once

#include "models/model.hpp"

// The reference takes 24 bytes for an element, several times over. So a large node is evaluated in
// pieces, each a case of its own whose result is a stretch of the node's.

namespace tensorvet {

struct Piece {
  Case the_case;
  std::optional<int64_t> axis;  // Of the result. Empty if the piece gives all of it.
  int64_t begin = 0;
  int64_t end = 0;

  Tensor part_of(const Tensor& result) const {
    return axis ? stretch_of(result, *axis, begin, end) : result;
  }
};

// Of a case of one operator, whatever the size of its results.
InputTypes input_types_of(const Case& node);

// `node` is a valid case of one operator, whose first result has these extents.
std::vector<Piece> pieces_of(const Case& node, const Dims& result);

// A lookup in only the slices that it takes. Any other case comes back as it is.
Case with_compact_table(Case node);

}  // namespace tensorvet
