#pragma once

#include <vector>

#include "ops/draw/draw.hpp"
#include "search/property.hpp"

namespace tensorvet {

// One operator on contiguous inputs, with its output observed.
struct OperatorCase {
  Case the_case;
  std::vector<bool> any_values;  // For each input: the case stays valid with other elements there.
  Limits limits;                 // Of the backend.
};

OperatorCase draw_operator_case(Choices& choices, const Domain& domain, DrawStyle style = {});

}  // namespace tensorvet
