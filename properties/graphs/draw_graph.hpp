#pragma once

#include "search/property.hpp"

namespace tensorvet {

// 2 to 12 steps, most of which use an earlier one's result. Any step can be shrunk away.
Case draw_graph(Choices& choices, const Domain& domain);

}  // namespace tensorvet
