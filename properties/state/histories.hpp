#pragma once

#include "search/property.hpp"

namespace tensorvet {

// The property of training and of moving state: values that came about in the same way have the
// same bits.
Verdict check_histories(const Case& the_case, Backend& backend);

}  // namespace tensorvet
