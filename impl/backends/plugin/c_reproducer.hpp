#pragma once

#include "runner/backend.hpp"

namespace tensorvet {

// A C program that calls the plugin's binding of this number on a case of one operator, and exits
// with 1 if the result is wrong.
std::string c_reproducer(const Case& the_case, const Claim& claim, size_t binding,
                         std::string_view versions);

}  // namespace tensorvet
