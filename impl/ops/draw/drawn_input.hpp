#pragma once

#include "ops/draw/draw.hpp"

namespace tensorvet {

// One that has been drawn, and not omitted. A negative position counts from the end.
inline DrawnInput& drawn_input(Draw& draw, int64_t position) {
  std::optional<DrawnInput>& input =
      draw.inputs.at(position < 0 ? position + std::ssize(draw.inputs) : position);
  TV_ASSERT(input.has_value());
  return *input;
}

}  // namespace tensorvet
