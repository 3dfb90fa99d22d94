#pragma once

#include "search/property.hpp"

namespace tensorvet {

// The case binds one scripted operator over variables, and runs passes. Its bodies, run with no
// executor, give the outputs, states and gradients. Its hooks say which step must be refused.
Verdict check_against_script(const Case& the_case, Backend& backend);

}  // namespace tensorvet
