#pragma once

#include "case/case.hpp"

namespace tensorvet {

// Whether a case of operators has so many products in a row that a bound which is carried through
// them says little. Its results are also continuous in them, so their errors can be estimated.
bool is_deep(const Case& plain);

}  // namespace tensorvet
