#pragma once

#include "search/property.hpp"

namespace tensorvet {

bool can_draw_control(const Domain& domain);

// A few branches, loops, sequences and optionals in a row, around simple arithmetic.
Case draw_control_graph(Choices& choices, const Domain& domain);

}  // namespace tensorvet
